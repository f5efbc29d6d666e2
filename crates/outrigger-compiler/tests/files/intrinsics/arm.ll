; NEON's instructions become arithmetic on lanes, in Arm's order, and Linux's list of features becomes a question.
; run: intrinsics
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %floats = load <4 x float>, ptr %job
  %sum = call float @llvm.aarch64.neon.faddv.f32.v4f32(<4 x float> %floats)
  %root = call float asm "fsqrt ${0:s}, ${0:s}", "=w,0"(float %sum)
  %whole = call <4 x float> asm "fsqrt ${0:s}, ${0:s}", "=w,0"(<4 x float> %floats)
  %half = call i16 asm "fcvt ${0:h}, ${1:s}\0Afmul ${0:h}, ${0:h}, ${0:h}", "=&w,w"(float %sum)
  %unknown = call float asm "fsqrt ${0:s}, ${1:s}\0Afrecpe ${0:s}, ${0:s}", "=&w,w"(float %sum)
  %words = load <2 x i32>, ptr %job
  %most = call <2 x i32> @llvm.aarch64.neon.umaxp.v2i32(<2 x i32> %words, <2 x i32> <i32 1, i32 2>)
  %guess = call <4 x float> @llvm.aarch64.neon.frecpe.v4f32(<4 x float> %floats)
  %features = call i64 @getauxval(i64 16)
  %page = call i64 @getauxval(i64 6)
  ret void
}
declare i64 @getauxval(i64)

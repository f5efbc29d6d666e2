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

; gives:
; define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
;   %floats = load <4 x float>, ptr %job, align 16
;   %1 = extractelement <4 x float> %floats, i32 0
;   %2 = extractelement <4 x float> %floats, i32 1
;   %3 = extractelement <4 x float> %floats, i32 2
;   %4 = extractelement <4 x float> %floats, i32 3
;   %5 = fadd float %1, %2
;   %6 = fadd float %3, %4
;   %7 = fadd float %5, %6
;   %8 = call float @llvm.sqrt.f32(float %7)
;   %whole = call <4 x float> asm "fsqrt ${0:s}, ${0:s}", "=w,0"(<4 x float> %floats)
;   %9 = fptrunc float %7 to half
;   %10 = fpext half %9 to float
;   %11 = fpext half %9 to float
;   %12 = fmul float %10, %11
;   %13 = fptrunc float %12 to half
;   %14 = bitcast half %13 to i16
;   %unknown = call float asm "fsqrt ${0:s}, ${1:s}\0Afrecpe ${0:s}, ${0:s}", "=&w,w"(float %7)
;   %words = load <2 x i32>, ptr %job, align 8
;   %15 = extractelement <2 x i32> %words, i32 0
;   %16 = extractelement <2 x i32> %words, i32 1
;   %17 = call i32 @llvm.umax.i32(i32 %15, i32 %16)
;   %18 = call i32 @llvm.umax.i32(i32 1, i32 2)
;   %19 = insertelement <2 x i32> poison, i32 %17, i32 0
;   %20 = insertelement <2 x i32> %19, i32 %18, i32 1
;   %guess = call <4 x float> @llvm.aarch64.neon.frecpe.v4f32(<4 x float> %floats)
;   %21 = call i64 @outrigger.features()
;   %page = call i64 @getauxval(i64 6)
;   ret void
; }

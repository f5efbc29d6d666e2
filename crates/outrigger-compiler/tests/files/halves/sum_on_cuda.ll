; A sum of two `f16`s, as the crate `half` writes it for F16C, is one instruction, and no NaN is made by hand.
; run: cuda
; job: output:4 slice:4
; count: image add.rn cvt.f32.f16 setp.nan selp
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %x)
  %pair = load <2 x half>, ptr %source, align 4
  %wide = fpext <2 x half> %pair to <2 x float>
  %a = extractelement <2 x float> %wide, i64 0
  %b = extractelement <2 x float> %wide, i64 1
  %sum = fadd float %a, %b
  %lanes = insertelement <4 x float> zeroinitializer, float %sum, i64 0
  %narrow = call <8 x i16> @llvm.x86.vcvtps2ph.128(<4 x float> %lanes, i32 0)
  %bits = extractelement <8 x i16> %narrow, i64 0
  %word = zext i16 %bits to i32
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %word, ptr %output
  ret void
}

; gives:
; sm_70: a direct entry
; image: 6 add.rn.f16
; image: no cvt.f32.f16
; image: no setp.nan
; image: no selp

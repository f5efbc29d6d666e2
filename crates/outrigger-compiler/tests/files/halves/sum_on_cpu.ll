; Gangs convert with F16C, and without it in software that needs no call.
; run: cpu
; job: output:4 slice:4
; count: x86-64.ll half> @outrigger.half
; count: x86-64-v3.ll @outrigger.half sitofp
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
; x86-64: gangs of 16 x 1
; x86-64-v3: gangs of 32 x 1
; x86-64-v4: gangs of 64 x 1
; x86-64.ll: no half>
; x86-64.ll: no @outrigger.half
; x86-64-v3.ll: no @outrigger.half
; x86-64-v3.ll: no sitofp

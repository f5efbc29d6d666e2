; Neighbouring items share plain vector accesses.
; run: cpu
; job: output:4 slice:4
; count: x86-64-v4.ll @llvm.masked.gather @llvm.masked.scatter @llvm.fma
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %x)
  %value = load float, ptr %source
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %old = load float, ptr %output
  %scaled = fmul float %value, 2.5
  %sum = fadd float %scaled, %old
  store float %sum, ptr %output
  ret void
}

; gives:
; x86-64: gangs of 16 x 1
; x86-64-v3: gangs of 32 x 1
; x86-64-v4: gangs of 64 x 1
; x86-64-v4.ll: no @llvm.masked.gather
; x86-64-v4.ll: no @llvm.masked.scatter
; x86-64-v4.ll: no @llvm.fma

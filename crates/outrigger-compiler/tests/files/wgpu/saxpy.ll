; Addresses are split into 32-bit words.
; run: wgpu
; job: output:4 slice:4
; count: image kernel_ u64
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
; image: 1 kernel_0
; image: 1 kernel_1
; image: no u64

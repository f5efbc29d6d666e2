; With `fast_math` the two are fused.
; run: cuda
; fast-math:
; job: output:4 slice:4
; count: image fma mul.rn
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
; sm_70: a direct entry
; image: 6 fma.rn.ftz.f32
; image: no mul.rn

; The direct entry moves four items at once, and the product is rounded before the sum.
; run: cuda
; job: output:4 slice:4
; count: image ld.global st.global fma .local trap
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
; image: 2 ld.global.b32
; image: 5 ld.global.nc.b32
; image: 1 ld.global.nc.v4.b32
; image: 1 ld.global.v4.b32
; image: 2 st.global.b32
; image: 3 st.global.b64
; image: 1 st.global.v4.b32
; image: no fma
; image: no .local
; image: no trap

; LLVM may regroup and contract, but not assume `nnan` or `ninf`.
; run: fast-math
; fast-math:
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %a = load float, ptr %job
  %square = fmul float %a, %a
  %sum = fadd float %square, %a
  store float %sum, ptr %job
  ret void
}

; gives:
; define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
;   %a = load float, ptr %job, align 4
;   %square = fmul reassoc nsz arcp contract afn float %a, %a
;   %sum = fadd reassoc nsz arcp contract afn float %square, %a
;   store float %sum, ptr %job, align 4
;   ret void
; }

; `minnum` may give either of two zeros, so it becomes a choice that every target makes alike.
; run: extremes
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %a = load float, ptr %job
  %b = uitofp i64 %x to float
  %least = call float @llvm.minnum.f32(float %a, float %b)
  store float %least, ptr %job
  ret void
}

; gives:
; define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
;   %a = load float, ptr %job, align 4
;   %b = uitofp i64 %x to float
;   %1 = fcmp olt float %a, %b
;   %2 = select i1 %1, float %a, float %b
;   store float %2, ptr %job, align 4
;   ret void
; }

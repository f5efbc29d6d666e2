; `<core::Cell as app::Check>::precondition_check` is the user's, and stays.
; run: intrinsics
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  call void @_RNvXs_Cs2b_3appNtCs1a_4core4CellNtB4_5Check18precondition_check(ptr %job)
  ret void
}
declare void @_RNvXs_Cs2b_3appNtCs1a_4core4CellNtB4_5Check18precondition_check(ptr)

; gives:
; define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
;   call void @_RNvXs_Cs2b_3appNtCs1a_4core4CellNtB4_5Check18precondition_check(ptr %job)
;   ret void
; }

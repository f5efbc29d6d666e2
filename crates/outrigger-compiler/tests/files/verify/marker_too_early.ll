; verify: inline
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  call void @outrigger.barrier()
  ret void
}
declare void @outrigger.barrier()

; gives:
; after the pass `inline`, `outrigger.barrier` is in use, which lives from `blocks` until `generate`

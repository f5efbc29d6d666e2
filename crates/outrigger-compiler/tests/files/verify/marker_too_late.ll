; verify: outline
define void @outrigger.item.0(i64 %x, i64 %y, i64 %z) {
  call void @outrigger.lend(ptr null)
  ret void
}
declare void @outrigger.lend(ptr)

; gives:
; after the pass `outline`, `outrigger.lend` is in use, which lives from `intrinsics` until `outline`

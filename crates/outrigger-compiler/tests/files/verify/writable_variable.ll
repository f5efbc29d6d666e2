; verify: unwind
@total = global i64 0
define i1 @outrigger.item.0(ptr %record, i64 %x, i64 %y, i64 %z) {
  store i64 %x, ptr @total
  ret i1 false
}

; gives:
; after the pass `unwind`, `total` is no constant

; verify: unwind
define i1 @outrigger.item.0(ptr %record, i64 %x, i64 %y, i64 %z) {
  store i64 %x, ptr %record
  ret i1 false
}

; gives:
; ok

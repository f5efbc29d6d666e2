; verify: unwind
declare void @free(ptr)
define i1 @outrigger.item.0(ptr %record, i64 %x, i64 %y, i64 %z) {
  call void @free(ptr %record)
  ret i1 false
}

; gives:
; after the pass `unwind`, it uses the host's `free`

; A variant must take the record by now.
; verify: unwind
define i1 @outrigger.item.0(i64 %x, i64 %y, i64 %z) {
  ret i1 false
}

; gives:
; after the pass `unwind`, `outrigger.item.0` does not have the signature of an item

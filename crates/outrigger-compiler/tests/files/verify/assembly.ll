; verify: unwind
define i1 @outrigger.item.0(ptr %record, i64 %x, i64 %y, i64 %z) {
  call void asm sideeffect "ud2", ""()
  ret i1 false
}

; gives:
; after the pass `unwind`, no device has `call void asm sideeffect "ud2", ""()`

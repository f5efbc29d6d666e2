; An item that reads an atomic could see that an addition has waited.
; run: cpu
; job: atomics:4
; count: gangs-x86-64.ll @tally
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %first = call ptr @prelude.index(ptr %job, i64 0, i64 0)
  %step = load atomic i32, ptr %first monotonic, align 4
  %bin = call ptr @prelude.index(ptr %job, i64 0, i64 %x)
  %old = atomicrmw add ptr %bin, i32 %step monotonic
  ret void
}

; gives:
; x86-64: gangs of 16 x 1
; x86-64-v3: gangs of 32 x 1
; x86-64-v4: gangs of 64 x 1
; gangs-x86-64.ll: no @tally

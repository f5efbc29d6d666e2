; Additions that nothing looks at go through a table of the thread's own.
; run: cpu
; job: atomics:4
; count: gangs-x86-64.ll @tally
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %index = and i64 %x, 7
  %bin = call ptr @prelude.index(ptr %job, i64 0, i64 %index)
  %old = atomicrmw add ptr %bin, i32 1 monotonic
  ret void
}

; gives:
; x86-64: gangs of 8 x 1
; x86-64-v3: gangs of 16 x 1
; x86-64-v4: gangs of 32 x 1
; gangs-x86-64.ll: 6 @tally.1

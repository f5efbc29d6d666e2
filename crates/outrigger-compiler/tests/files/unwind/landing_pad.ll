; A panic runs the landing pad's volatile store, claims the record and returns.
; run: up to unwind
; job: output:4 slice:4
; count: unwind.ll invoke landingpad resume unreachable cmpxchg volatile
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) personality ptr @rust_eh_personality {
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %old = load i32, ptr %output
  %index = zext i32 %old to i64
  %source = invoke ptr @prelude.index(ptr %job, i64 3, i64 %index) to label %fine unwind label %cleanup
fine:
  %value = load i32, ptr %source
  store i32 %value, ptr %output
  ret void
cleanup:
  %panic = landingpad { ptr, i32 } cleanup
  store volatile i32 9, ptr %output
  resume { ptr, i32 } %panic
}

; gives:
; unwind.ll: no invoke
; unwind.ll: no landingpad
; unwind.ll: no resume
; unwind.ll: no unreachable
; unwind.ll: 1 cmpxchg
; unwind.ll: 1 volatile

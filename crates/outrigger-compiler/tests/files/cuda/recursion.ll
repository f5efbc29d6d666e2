; The kernel notes where its stack ends, and the recursive function checks it.
; run: cuda
; job: output:8
; count: image stacksave __outrigger_stack_room trap
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %result = call i64 @walk(i64 %x)
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i64 %result, ptr %output
  ret void
}
define internal i64 @walk(i64 %n) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %deeper
deeper:
  %next = lshr i64 %n, 1
  %below = call i64 @walk(i64 %next)
  %mixed = udiv i64 %below, %n
  ret i64 %mixed
end:
  ret i64 1000
}

; gives:
; image: 2 stacksave.u32
; image: 1 __outrigger_stack_room
; image: no trap

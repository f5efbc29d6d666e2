; run: up to open
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  call void @again(ptr %job, i64 %x)
  ret void
}
define internal void @again(ptr %job, i64 %n) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %deeper
deeper:
  %less = sub i64 %n, 1
  call void @again(ptr %job, i64 %less)
  call void @"outrigger_abi::intrinsic::thread_loop"(ptr %job, ptr @touch, i64 %n, i64 1, i64 1)
  br label %end
end:
  ret void
}
define internal void @touch(ptr %job, i64 %x, i64 %y, i64 %z) {
  store i64 %x, ptr %job
  ret void
}

; gives:
; refused: it starts a thread loop or makes a shared array in a function that is recursive or called through a pointer; call the function directly, and write recursion as a loop

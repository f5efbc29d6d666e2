; run: up to inline
; count: inline.ll @leaf @walk
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %a = call i64 @leaf(ptr %job, i64 %x)
  %b = call i64 @walk(ptr %job, i64 %a)
  store i64 %b, ptr %job
  ret void
}
define internal i64 @leaf(ptr %job, i64 %x) noinline {
  %word = call i64 @prelude.word(ptr %job, i64 %x)
  ret i64 %word
}
define internal i64 @walk(ptr %job, i64 %n) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %deeper
deeper:
  %next = call i64 @leaf(ptr %job, i64 %n)
  %below = call i64 @walk(ptr %job, i64 %next)
  %mixed = udiv i64 %below, %n
  ret i64 %mixed
end:
  ret i64 1000
}

; gives:
; inline.ll: no @leaf
; inline.ll: 3 @walk

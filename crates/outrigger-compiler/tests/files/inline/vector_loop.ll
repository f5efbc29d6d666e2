; On a GPU each copy of this loop would have an instruction for each lane, so it stays a call.
; run: inline
; count: inline.ll @search
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %a0 = call i64 @search(ptr %job, i64 0)
  store volatile i64 %a0, ptr %job
  %a1 = call i64 @search(ptr %job, i64 1)
  store volatile i64 %a1, ptr %job
  %a2 = call i64 @search(ptr %job, i64 2)
  store volatile i64 %a2, ptr %job
  %a3 = call i64 @search(ptr %job, i64 3)
  store volatile i64 %a3, ptr %job
  %a4 = call i64 @search(ptr %job, i64 4)
  store volatile i64 %a4, ptr %job
  %a5 = call i64 @search(ptr %job, i64 5)
  store volatile i64 %a5, ptr %job
  %a6 = call i64 @search(ptr %job, i64 6)
  store volatile i64 %a6, ptr %job
  ret void
}
define internal i64 @search(ptr %text, i64 %first) {
start:
  br label %loop
loop:
  %index = phi i64 [ %first, %start ], [ %next, %loop ]
  %place = getelementptr i8, ptr %text, i64 %index
  %bytes = load <64 x i8>, ptr %place, align 1
  %low = and <64 x i8> %bytes, splat (i8 15)
  %hits = icmp eq <64 x i8> %low, zeroinitializer
  %mask = bitcast <64 x i1> %hits to i64
  %next = add i64 %index, 64
  %again = icmp eq i64 %mask, 0
  br i1 %again, label %loop, label %end
end:
  ret i64 %index
}

; gives:
; inline.ll: 8 @search

; A loop stores under a condition, at an address from a division that only such rounds make. LLVM's vectoriser would take
; that address from the first lane, so it must leave the loop alone.
; run: cpu
; job: output:4 slice:8
; count: x86-64-v3.ll pred.store.if:
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %output = load ptr, ptr %job
  %width = call i64 @prelude.word(ptr %job, i64 1)
  %field = getelementptr i64, ptr %job, i64 3
  %row = load ptr, ptr %field
  %length = call i64 @prelude.word(ptr %job, i64 4)
  br label %loop
loop:
  %index = phi i64 [ 0, %start ], [ %next, %rest ]
  %source = getelementptr inbounds i64, ptr %row, i64 %index
  %value = load i64, ptr %source
  %small = icmp ult i64 %value, %x
  br i1 %small, label %write, label %rest
write:
  %place = urem i64 %x, %width
  %target = getelementptr inbounds i64, ptr %output, i64 %place
  store i64 %value, ptr %target
  br label %rest
rest:
  %next = add i64 %index, 1
  %again = icmp ult i64 %next, %length
  br i1 %again, label %loop, label %end
end:
  ret void
}

; gives:
; x86-64: gangs of 16 x 1
; x86-64-v3: gangs of 32 x 1
; x86-64-v4: gangs of 64 x 1
; x86-64-v3.ll: no pred.store.if:

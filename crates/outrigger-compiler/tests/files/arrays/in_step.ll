; The size rises by 3 in each of `n` rounds.
; run: up to arrays
; job: output:4 word
; launch: 6 with 0 6 0 100
; count: arrays.ll @outrigger.fault
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %n = call i64 @prelude.word(ptr %job, i64 3)
  br label %loop
loop:
  %round = phi i64 [ 0, %start ], [ %next, %loop ]
  %size = phi i64 [ 2, %start ], [ %larger, %loop ]
  call void @prelude.array(ptr %job, i64 %x, i64 %size)
  %next = add i64 %round, 1
  %larger = add i64 %size, 3
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}

; gives:
; 6 with 0 6 0 100: 32 threads, arrays at [0], 1208 bytes
; arrays.ll: 1 @outrigger.fault

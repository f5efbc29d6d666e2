; `0..x`, with the test of `x != 0` out of sight. The size is taken to be at most 5, which the kernel tests.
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
  call void @prelude.array(ptr %job, i64 %x, i64 %round)
  %next = add i64 %round, 1
  %again = icmp ne i64 %next, %x
  br i1 %again, label %loop, label %end
end:
  ret void
}

; gives:
; 6 with 0 6 0 100: 32 threads, arrays at [0], 20 bytes
; arrays.ll: 1 @outrigger.fault

; It starts at its largest.
; run: up to arrays
; job: output:4 word
; launch: 6 with 0 6 0 100
; count: arrays.ll @outrigger.fault
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %n = call i64 @prelude.word(ptr %job, i64 3)
  br label %loop
loop:
  %round = phi i64 [ %n, %start ], [ %next, %loop ]
  call void @prelude.array(ptr %job, i64 %x, i64 %round)
  %next = lshr i64 %round, 1
  %again = icmp ugt i64 %next, 1
  br i1 %again, label %loop, label %end
end:
  ret void
}

; gives:
; 6 with 0 6 0 100: 32 threads, arrays at [0], 400 bytes
; arrays.ll: 1 @outrigger.fault

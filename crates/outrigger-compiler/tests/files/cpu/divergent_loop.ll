; Collatz: each lane leaves the loop in its own round.
; run: cpu
; job: output:4
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %first = load i32, ptr %output
  br label %loop
loop:
  %n = phi i32 [ %first, %start ], [ %next, %loop ]
  %steps = phi i32 [ 0, %start ], [ %more, %loop ]
  %odd = trunc i32 %n to i1
  %half = lshr i32 %n, 1
  %triple = mul i32 %n, 3
  %up = add i32 %triple, 1
  %next = select i1 %odd, i32 %up, i32 %half
  %more = add i32 %steps, 1
  %again = icmp ugt i32 %next, 1
  br i1 %again, label %loop, label %end
end:
  store i32 %more, ptr %output
  ret void
}

; gives:
; x86-64: gangs of 16 x 1
; x86-64-v3: gangs of 32 x 1
; x86-64-v4: gangs of 64 x 1

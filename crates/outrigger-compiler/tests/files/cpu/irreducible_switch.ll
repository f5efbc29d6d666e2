; A switch enters a cycle at any of three blocks.
; run: cpu
; job: output:4
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %first = load i32, ptr %output
  %way = and i32 %first, 3
  switch i32 %way, label %a [ i32 1, label %b  i32 2, label %c ]
a:
  %n.a = phi i32 [ %first, %start ], [ %next.c, %c ]
  %next.a = mul i32 %n.a, 7
  %again.a = icmp ugt i32 %next.a, 99
  br i1 %again.a, label %b, label %end
b:
  %n.b = phi i32 [ %first, %start ], [ %next.a, %a ]
  %next.b = lshr i32 %n.b, 3
  %again.b = icmp ugt i32 %next.b, 9
  br i1 %again.b, label %c, label %end
c:
  %n.c = phi i32 [ %first, %start ], [ %next.b, %b ]
  %next.c = xor i32 %n.c, 5
  %again.c = icmp ugt i32 %next.c, 19
  br i1 %again.c, label %a, label %end
end:
  %last = phi i32 [ %next.a, %a ], [ %next.b, %b ], [ %next.c, %c ]
  store i32 %last, ptr %output
  ret void
}

; gives:
; x86-64: gangs of 8 x 1
; x86-64-v3: gangs of 16 x 1
; x86-64-v4: gangs of 64 x 1

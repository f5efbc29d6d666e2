; Each item sums its own row, through a moving pointer. The rows are loaded in pieces, and a launch may choose single items.
; run: cpu
; job: output:4 slice:4 word
; count: x86-64-v3.ll @alone
; count: gangs-x86-64-v3.ll <4
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %field = getelementptr i64, ptr %job, i64 3
  %table = load ptr, ptr %field
  %width = call i64 @prelude.word(ptr %job, i64 5)
  %offset = mul i64 %x, %width
  %row = getelementptr inbounds float, ptr %table, i64 %offset
  %end = getelementptr inbounds float, ptr %row, i64 %width
  br label %loop
loop:
  %place = phi ptr [ %row, %start ], [ %next, %loop ]
  %sum = phi float [ 0.0, %start ], [ %more, %loop ]
  %value = load float, ptr %place
  %more = fadd float %sum, %value
  %next = getelementptr inbounds i8, ptr %place, i64 4
  %done = icmp eq ptr %next, %end
  br i1 %done, label %finish, label %loop
finish:
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store float %more, ptr %output
  ret void
}

; gives:
; x86-64: gangs of 4 x 1
; x86-64-v3: gangs of 8 x 1
; x86-64-v4: gangs of 16 x 1
; x86-64-v3.ll: 3 @alone
; gangs-x86-64-v3.ll: 16 <4

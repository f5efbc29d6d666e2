; Odd items keep their old value.
; run: up to overwrites
; job: output:4
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %odd = trunc i64 %x to i1
  br i1 %odd, label %end, label %write
write:
  store i32 7, ptr %output
  br label %end
end:
  ret void
}

; gives:
; parameter: the pointer at [0]

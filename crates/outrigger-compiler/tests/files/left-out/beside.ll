; A read beside the lock needs no check.
; run: inline parameters left-out
; job: output:4 rows
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %field = getelementptr ptr, ptr %job, i64 3
  %rows = load ptr, ptr %field
  %at = getelementptr [2 x i32], ptr %rows, i64 %x, i64 0
  %value = load i32, ptr %at
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; parameter: the pointer at [24]
; parameter: the pointer at [0]

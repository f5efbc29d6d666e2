; The other two bytes must survive.
; run: up to overwrites
; job: output:4
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i16 7, ptr %output
  ret void
}

; gives:
; parameter: the pointer at [0]

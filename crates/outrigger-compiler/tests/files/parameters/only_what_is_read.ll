; A word behind a reference is passed by value, and the slice that no item reads is left on the host.
; run: up to parameters
; job: output:4 slice:4 reference:16
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %field = getelementptr i64, ptr %job, i64 5
  %reference = load ptr, ptr %field
  %word = call i64 @prelude.word(ptr %reference, i64 1)
  %low = trunc i64 %word to i32
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %low, ptr %output
  ret void
}

; gives:
; parameter: the pointer at [0]
; parameter: 8 bytes at [40, 8]

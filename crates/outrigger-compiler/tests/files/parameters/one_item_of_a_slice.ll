; The item at a captured index is passed by value, so its slice stays on the host. One that each item picks for itself is not.
; run: up to parameters
; job: output:4 slice:4 word slice:4
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %index = call i64 @prelude.word(ptr %job, i64 5)
  %next = add i64 %index, 1
  %same = call ptr @prelude.index(ptr %job, i64 3, i64 %next)
  %own = call ptr @prelude.index(ptr %job, i64 6, i64 %x)
  %a = load i32, ptr %same
  %b = load i32, ptr %own
  %sum = add i32 %a, %b
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %sum, ptr %output
  ret void
}

; gives:
; parameter: the pointer at [0]
; parameter: 8 bytes at [40]
; parameter: 8 bytes at [32]
; parameter: the pointer at [48]
; parameter: 8 bytes at [56]
; parameter: 4 bytes at [24, 0 of item [40]+1]
; message: out of bounds
; place: main.rs:12:5

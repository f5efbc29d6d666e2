; run: up to obstacles
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %id = call i32 @getpid()
  store i32 %id, ptr %job
  ret void
}
declare i32 @getpid()

; gives:
; Obstacle: calls the C function `getpid`; only Rust code can be compiled for a GPU: use a Rust crate, or do this before or after the loop, and capture the result
; warning: calls the C function `getpid`

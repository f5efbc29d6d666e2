; run: up to obstacles
; show: findings
@counter = thread_local global i64 0
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  store i64 %x, ptr @counter
  ret void
}

; gives:
; Obstacle: uses the thread-local `counter`; use a local variable, or capture the value
; warning: uses the thread-local `counter`

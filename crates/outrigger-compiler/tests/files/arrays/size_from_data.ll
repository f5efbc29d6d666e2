; run: up to arrays
; job: output:4 slice:4
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %x)
  %value = load i32, ptr %source
  %length = zext i32 %value to i64
  call void @prelude.array(ptr %job, i64 %x, i64 %length)
  ret void
}

; gives:
; refused: it makes a shared array whose size cannot be known before the launch; use a constant or a captured value, or limit the size with `.min(..)`

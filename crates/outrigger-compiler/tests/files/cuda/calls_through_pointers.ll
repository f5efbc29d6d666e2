; The calls make no cycle, so they become direct and the stack needs no check. A function that none can be loses its code.
; run: cuda
; job: output:4
; count: image stacksave .callprototype div.
@table = internal constant [3 x ptr] [ptr @double, ptr @square, ptr @idle]
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %slot = getelementptr ptr, ptr @table, i64 %x
  %function = load ptr, ptr %slot
  %word = trunc i64 %x to i32
  %result = call i32 %function(i32 %word)
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %result, ptr %output
  ret void
}
define internal i32 @double(i32 %n) {
  %result = add i32 %n, %n
  ret i32 %result
}
define internal i32 @square(i32 %n) {
  %result = mul i32 %n, %n
  ret i32 %result
}
define internal float @idle(float %a, float %b) {
  %result = fdiv float %a, %b
  ret float %result
}

; gives:
; image: no stacksave
; image: no .callprototype
; image: no div.

; The captured pointer is compared with the host's address of the one function that it can be.
; run: up to parameters
; job: output:4 code
; callees: double
; show: findings
; count: parameters.ll shl
@outrigger.callees = constant { ptr } { ptr @double }
define internal i32 @double(i32 %number) {
  %twice = shl i32 %number, 1
  ret i32 %twice
}
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %field = getelementptr ptr, ptr %job, i64 3
  %function = load ptr, ptr %field
  %number = trunc i64 %x to i32
  %value = call i32 %function(i32 %number)
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; parameter: 8 bytes at [24]
; parameter: the pointer at [0]
; parameter: Functions(["double"])
; Obstacle: uses a trait object or a function pointer whose code the compiler has not seen, such as one that `std` or a C library has made; make it from a type or a function of your own
; parameters.ll: 1 shl

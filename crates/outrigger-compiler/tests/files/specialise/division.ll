; `input[x / width]` divides in 32 bits where both fit.
; run: up to specialise
; job: output:4 slice:4 word
; show: findings
; launch: 100 with 0 100 0 0 10 10
; launch: 8589934592 with 0 0 0 0 8589934592 2
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %width = call i64 @prelude.word(ptr %job, i64 5)
  %index = udiv i64 %x, %width
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %index)
  %value = load i32, ptr %source
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; 100 with 0 100 0 0 10 10: variant 2
; 8589934592 with 0 0 0 0 8589934592 2: variant 1
; parameter: the pointer at [24]
; parameter: 8 bytes at [32]
; parameter: the pointer at [0], overwritten
; parameter: 8 bytes at [40]
; message: out of bounds
; place: main.rs:12:5
; variant 0: 1 faults, 0 clamps, 1 wide divisions
; variant 1: 0 faults, 0 clamps, 1 wide divisions
; variant 2: 0 faults, 0 clamps, 0 wide divisions

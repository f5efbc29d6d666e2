; `input[input[x]]` keeps the outer check.
; run: up to specialise
; job: output:4 slice:4
; show: findings
; launch: 100 with 0 100 0 0 100
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %inner = call ptr @prelude.index(ptr %job, i64 3, i64 %x)
  %loaded = load i32, ptr %inner
  %index = zext i32 %loaded to i64
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %index)
  %value = load i32, ptr %source
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; 100 with 0 100 0 0 100: variant 1
; parameter: the pointer at [24]
; parameter: 8 bytes at [32]
; parameter: the pointer at [0], overwritten
; message: out of bounds
; place: main.rs:12:5
; variant 0: 2 faults, 0 clamps, 0 wide divisions
; variant 1: 1 faults, 0 clamps, 0 wide divisions

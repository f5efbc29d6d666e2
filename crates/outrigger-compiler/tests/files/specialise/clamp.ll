; `input[(x + 1).min(last)]` also loses its clamp, away from the edge.
; run: up to specialise
; job: output:4 slice:4 word
; show: findings
; launch: 99 with 0 100 0 0 100 99
; launch: 100 with 0 100 0 0 100 99
; launch: 100 with 0 100 0 0 50 99
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %last = call i64 @prelude.word(ptr %job, i64 5)
  %right = add i64 %x, 1
  %index = call i64 @llvm.umin.i64(i64 %right, i64 %last)
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %index)
  %value = load i32, ptr %source
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; 99 with 0 100 0 0 100 99: variant 2
; 100 with 0 100 0 0 100 99: variant 1
; 100 with 0 100 0 0 50 99: variant 0
; parameter: the pointer at [24]
; parameter: 8 bytes at [32]
; parameter: the pointer at [0], overwritten
; parameter: 8 bytes at [40]
; message: out of bounds
; place: main.rs:12:5
; variant 0: 1 faults, 1 clamps, 0 wide divisions
; variant 1: 0 faults, 1 clamps, 0 wide divisions
; variant 2: 0 faults, 0 clamps, 0 wide divisions

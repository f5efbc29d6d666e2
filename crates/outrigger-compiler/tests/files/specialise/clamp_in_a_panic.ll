; A clamp on the way to a panic gives no variant of its own. Its guess would be that the check fails.
; run: up to specialise
; job: output:4 word
; launch: 100 with 0 100 0 100
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %length = call i64 @prelude.word(ptr %job, i64 3)
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %half = lshr i64 %x, 1
  %inside = icmp ult i64 %half, %length
  br i1 %inside, label %fine, label %outside
fine:
  store i32 0, ptr %output
  ret void
outside:
  %reported = call i64 @llvm.umax.i64(i64 %x, i64 %length)
  %narrow = trunc i64 %reported to i32
  store i32 %narrow, ptr %output
  call void @"std::panicking::begin_panic::<&str>"(ptr @text, i64 13, ptr @place)
  unreachable
}

; gives:
; 100 with 0 100 0 100: variant 1
; parameter: 8 bytes at [24]
; parameter: the pointer at [0], overwritten
; message: out of bounds
; place: main.rs:12:5
; variant 0: 1 faults, 0 clamps, 0 wide divisions
; variant 1: 0 faults, 0 clamps, 0 wide divisions

; Arrays whose lives do not overlap share their memory.
; run: up to arrays
; job: output:4 word
; launch: 10 with 0 10 0 100
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %length = call i64 @prelude.word(ptr %job, i64 3)
  %kept = call ptr @"outrigger_abi::intrinsic::shared"(i64 8, i64 1, i64 1, i64 4, i64 4)
  call void @prelude.array(ptr %job, i64 %x, i64 %length)
  call void @prelude.array(ptr %job, i64 %x, i64 %x)
  store volatile i32 0, ptr %kept
  ret void
}

; gives:
; 10 with 0 10 0 100: 32 threads, arrays at [0, 32, 32], 432 bytes

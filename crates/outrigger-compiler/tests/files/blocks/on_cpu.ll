; The thread loop stays for the vectoriser, and nothing waits.
; run: cpu
; job: output:4
; count: blocks-cpu.ll @outrigger.barrier @outrigger.thread_loop
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %array = call ptr @"outrigger_abi::intrinsic::shared"(i64 64, i64 1, i64 1, i64 4, i64 4)
  call void @"outrigger_abi::intrinsic::lend"(ptr %array)
  call void @"outrigger_abi::intrinsic::thread_loop"(ptr %array, ptr @fill, i64 64, i64 1, i64 1)
  %last = getelementptr i32, ptr %array, i64 63
  %value = load i32, ptr %last
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}
define internal void @fill(ptr %array, i64 %x, i64 %y, i64 %z) {
  %slot = getelementptr i32, ptr %array, i64 %x
  %index = trunc i64 %x to i32
  store i32 %index, ptr %slot
  ret void
}

; gives:
; x86-64: gangs of 1 x 1
; x86-64-v3: gangs of 1 x 1
; x86-64-v4: gangs of 1 x 1
; blocks-cpu.ll: no @outrigger.barrier
; blocks-cpu.ll: 1 @outrigger.thread_loop

; What each file test may use. The compiler knows a function by its path, so these need no mangling.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@file = internal constant [7 x i8] c"main.rs"
@place = internal constant { ptr, i64, i32, i32 } { ptr @file, i64 7, i32 12, i32 5 }
@text = internal constant [13 x i8] c"out of bounds"

declare i1 @"outrigger_abi::intrinsic::on_device"() nounwind
declare ptr @"outrigger_abi::intrinsic::own_element"(ptr) nounwind
declare float @"outrigger_abi::intrinsic::add_f32"(ptr, float) nounwind
declare void @"outrigger_abi::intrinsic::thread_loop"(ptr, ptr, i64, i64, i64)
declare ptr @"outrigger_abi::intrinsic::shared"(i64, i64, i64, i64, i64) nounwind
declare void @"outrigger_abi::intrinsic::lend"(ptr) nounwind
declare void @"std::panicking::begin_panic::<&str>"(ptr, i64, ptr) noreturn cold
declare void @"core::panicking::panic_fmt"(ptr, ptr, ptr) noreturn cold
declare ptr @"__rustc::__rust_alloc"(i64, i64) nounwind
declare i32 @rust_eh_personality()

; The job's word with this number.
define internal i64 @prelude.word(ptr %job, i64 %number) {
  %field = getelementptr i64, ptr %job, i64 %number
  %word = load i64, ptr %field
  ret i64 %word
}

; `&mut output[x]`, for the output of 4-byte items at the start of the job.
define internal ptr @prelude.output(ptr %job, i64 %x) {
  %start = load ptr, ptr %job
  %element = getelementptr inbounds i32, ptr %start, i64 %x
  %own = call ptr @"outrigger_abi::intrinsic::own_element"(ptr %element)
  ret ptr %own
}

; `&slice[index]`, for the slice of 4-byte items at this word of the job.
define internal ptr @prelude.index(ptr %job, i64 %number, i64 %index) {
  %field = getelementptr i64, ptr %job, i64 %number
  %start = load ptr, ptr %field
  %length = call i64 @prelude.word(ptr %field, i64 1)
  %inside = icmp ult i64 %index, %length
  br i1 %inside, label %fine, label %outside
fine:
  %element = getelementptr inbounds i32, ptr %start, i64 %index
  ret ptr %element
outside:
  call void @"std::panicking::begin_panic::<&str>"(ptr @text, i64 13, ptr @place)
  unreachable
}

; `block.shared([length], ..)` of 4-byte items, of which the first goes to the block's output.
define internal void @prelude.array(ptr %job, i64 %x, i64 %length) {
  %array = call ptr @"outrigger_abi::intrinsic::shared"(i64 %length, i64 1, i64 1, i64 4, i64 4)
  %first = load volatile i32, ptr %array
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %first, ptr %output
  ret void
}

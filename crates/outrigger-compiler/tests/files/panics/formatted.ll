; `panic!("item {} of {}", x, "many")`: the text goes to the manifest, and only `x` to the record.
; run: panics
; show: findings
; count: panics.ll @outrigger.fault @"<usize
@template = internal constant [14 x i8] c"\05item \C0\04 of \C0\00"
@many = internal constant [4 x i8] c"many"
@many.reference = internal constant { ptr, i64 } { ptr @many, i64 4 }
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %value = alloca i64
  %arguments = alloca [4 x ptr]
  store i64 %x, ptr %value
  store ptr %value, ptr %arguments
  %first.show = getelementptr i8, ptr %arguments, i64 8
  store ptr @"<usize as core::fmt::Display>::fmt", ptr %first.show
  %second = getelementptr i8, ptr %arguments, i64 16
  store ptr @many.reference, ptr %second
  %second.show = getelementptr i8, ptr %arguments, i64 24
  store ptr @"<&str as core::fmt::Display>::fmt", ptr %second.show
  call void @"core::panicking::panic_fmt"(ptr @template, ptr %arguments, ptr @place)
  unreachable
}
declare i1 @"<usize as core::fmt::Display>::fmt"(ptr, ptr)
declare i1 @"<&str as core::fmt::Display>::fmt"(ptr, ptr)

; gives:
; message: item {Unsigned} of many
; place: main.rs:12:5
; panics.ll: 1 @outrigger.fault
; panics.ll: no @"<usize

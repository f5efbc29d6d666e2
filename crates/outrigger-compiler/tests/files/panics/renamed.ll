; A function that panics under a name that we do not know is copied, as far as the handler that all panics come to.
; run: up to obstacles
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  call void @"core::panicking::raise"(ptr @text)
  unreachable
}
define internal void @"core::panicking::raise"(ptr %message) {
  %info = alloca ptr
  store ptr %message, ptr %info
  call void @"__rustc::rust_begin_unwind"(ptr %info)
  unreachable
}
declare void @"__rustc::rust_begin_unwind"(ptr) noreturn

; gives:
; message: this version of Outrigger cannot read the messages of this version of Rust; update Outrigger, or see the message on the `host` device

; run: scratch inline
; show: ir
@"<std::hash::random::RandomState>::new::KEYS" = thread_local global i64 5, align 8
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %keys = call ptr @llvm.threadlocal.address.p0(ptr @"<std::hash::random::RandomState>::new::KEYS")
  %key = load i64, ptr %keys
  %next = add i64 %key, 1
  store i64 %next, ptr %keys
  store i64 %key, ptr %job
  ret void
}

; gives:
; define void @outrigger.item(ptr writeonly captures(none) initializes((0, 8)) %job, i64 %x, i64 %y, i64 %z) local_unnamed_addr {
;   store i64 5, ptr %job, align 8
;   ret void
; }

; The only atomics whose scope includes the host.

define i32 @outrigger_gpu_load_mailbox(ptr %mailbox) nounwind {
  %value = load atomic i32, ptr %mailbox acquire, align 4
  ret i32 %value
}

define void @outrigger_gpu_store_mailbox(ptr %mailbox, i32 %value) nounwind {
  store atomic i32 %value, ptr %mailbox release, align 4
  ret void
}

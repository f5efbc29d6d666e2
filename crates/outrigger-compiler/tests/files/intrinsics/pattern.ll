; What LLVM has made of a loop for Apple's C library becomes a loop again.
; run: intrinsics
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  call void @llvm.experimental.memset.pattern.p0.i32.i64(ptr align 16 %job, i32 7, i64 %x, i1 false)
  ret void
}

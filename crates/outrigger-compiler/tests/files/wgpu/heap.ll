; An item that allocates faults there, and the others go on.
; run: wgpu
; job: output:4
; count: wgpu.ll @"__rustc cmpxchg
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %is_rare = icmp eq i64 %x, 7
  br i1 %is_rare, label %rare, label %end
end:
  ret void
rare:
  %memory = call ptr @"__rustc::__rust_alloc"(i64 %x, i64 4)
  %value = load i32, ptr %memory
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; wgpu.ll: no @"__rustc
; wgpu.ll: 1 cmpxchg

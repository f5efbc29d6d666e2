; Formatting stays a call, and neither its loop nor its copy is unrolled.
; run: cuda
; job: output:4 slice:4
; count: image st.volatile st.b8 "nounroll"
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %x)
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  call void @"core::fmt::pad"(ptr %output, ptr %source, i64 %x)
  ret void
}
define internal void @"core::fmt::pad"(ptr %to, ptr %from, i64 %count) noinline {
start:
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 100, i1 false)
  br label %loop
loop:
  %index = phi i64 [ 0, %start ], [ %next, %loop ]
  store volatile i32 32, ptr %to
  %next = add i64 %index, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %loop, label %end
end:
  ret void
}

; gives:
; sm_70: a direct entry
; image: 1 st.volatile.b32
; image: 1 st.b8
; image: 2 "nounroll"

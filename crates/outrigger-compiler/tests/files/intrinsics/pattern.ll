; What LLVM has made of a loop for Apple's C library becomes a loop again.
; run: intrinsics
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  call void @llvm.experimental.memset.pattern.p0.i32.i64(ptr align 16 %job, i32 7, i64 %x, i1 false)
  ret void
}

; gives:
; define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
;   %1 = icmp ult i64 0, %x
;   br i1 %1, label %loop, label %done
; 2:
;   ret void
; loop:
;   %3 = phi i64 [ 0, %0 ], [ %5, %loop ]
;   %4 = getelementptr i32, ptr %job, i64 %3
;   store i32 7, ptr %4, align 4
;   %5 = add nuw i64 %3, 1
;   %6 = icmp ult i64 %5, %x
;   br i1 %6, label %loop, label %done
; done:
;   br label %2
; }

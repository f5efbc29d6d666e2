; A variable of C's is an obstacle only where it is the one chosen.
; run: obstacles
; show: ir
@environ = external global ptr
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %is_rare = icmp eq i64 %x, 7
  %from = select i1 %is_rare, ptr @environ, ptr %job
  %value = load i64, ptr %from
  %next = add i64 %value, 1
  store i64 %next, ptr %job
  ret void
}

; gives:
; define void @outrigger.item(ptr captures(none) %job, i64 %x, i64 %y, i64 %z) local_unnamed_addr {
;   %x.fr = freeze i64 %x
;   %is_rare = icmp eq i64 %x.fr, 7
;   br i1 %is_rare, label %failed, label %1
; 1:
;   %value = load i64, ptr %job, align 8
;   %next = add i64 %value, 1
;   store i64 %next, ptr %job, align 8
;   ret void
; failed:
;   tail call void @outrigger.fault(i32 1, i64 0, i64 0, i64 0, i32 2)
;   unreachable
; }

; A crate keeps what `cpuid` said in a static. The kernel takes neither the host's copy nor the fast path.
; run: up to features
; count: features.ll @answer cpuid @llvm.x86
@answer = global i8 -1
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %known = load atomic i8, ptr @answer monotonic, align 1
  %ask = icmp eq i8 %known, -1
  br i1 %ask, label %detect, label %choose
detect:
  %bits = call i32 asm sideeffect "cpuid", "={cx}"()
  %low = trunc i32 %bits to i8
  %has = and i8 %low, 1
  store atomic i8 %has, ptr @answer monotonic, align 1
  br label %choose
choose:
  %feature = phi i8 [ %known, %start ], [ %has, %detect ]
  %fast = icmp eq i8 %feature, 1
  br i1 %fast, label %instruction, label %end
instruction:
  %mixed = call i64 @llvm.x86.bmi.pext.64(i64 %x, i64 %y)
  store i64 %mixed, ptr %job
  br label %end
end:
  ret void
}

; gives:
; features.ll: no @answer
; features.ll: no cpuid
; features.ll: no @llvm.x86

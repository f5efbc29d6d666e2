; A kernel is on a device, adds floats atomically, and has no use for `black_box` or a debug build's checks.
; run: intrinsics
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %here = call i1 @"outrigger_abi::intrinsic::on_device"()
  %addend = uitofp i1 %here to float
  call void asm sideeffect "", "r,~{memory}"(ptr %job)
  call void @_RNvNvNtCs1a_4core3ptr4read18precondition_check(ptr %job)
  %old = call float @"outrigger_abi::intrinsic::add_f32"(ptr %job, float %addend)
  ret void
}
declare void @_RNvNvNtCs1a_4core3ptr4read18precondition_check(ptr)

; gives:
; define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
;   %addend = uitofp i1 true to float
;   %1 = atomicrmw fadd ptr %job, float %addend monotonic, align 4
;   ret void
; }

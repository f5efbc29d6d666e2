; A conversion that rounds towards zero is not the crate's.
; run: up to obstacles
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %lanes = load <4 x float>, ptr %job
  %narrow = call <8 x i16> @llvm.x86.vcvtps2ph.128(<4 x float> %lanes, i32 3)
  store <8 x i16> %narrow, ptr %job
  ret void
}

; gives:
; Obstacle: uses the host's instruction `llvm.x86.vcvtps2ph.128`; test for the feature with `is_x86_feature_detected!` or its like, which says no on a device, and have a portable path
; warning: uses the host's instruction `llvm.x86.vcvtps2ph.128`

; What `on_device` rules out does not count.
; run: up to obstacles
; show: findings
; count: obstacles.ll @getpid @outrigger.fault
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %here = call i1 @"outrigger_abi::intrinsic::on_device"()
  br i1 %here, label %end, label %host
host:
  %id = call i32 @getpid()
  br label %end
end:
  ret void
}
declare i32 @getpid()

; gives:
; obstacles.ll: no @getpid
; obstacles.ll: no @outrigger.fault

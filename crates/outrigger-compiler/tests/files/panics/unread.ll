; Where `std` fails the self-test, no argument of a panic is believed.
; run: panics
; unread:
; show: findings
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  call void @"core::panicking::panic_fmt"(ptr @text, ptr inttoptr (i64 27 to ptr), ptr @place)
  unreachable
}

; gives:
; PanicInPart(Effects { writes: false, shares: false, prints: false }): this version of Outrigger cannot read the messages of this version of Rust; update Outrigger, or see the message on the `host` device

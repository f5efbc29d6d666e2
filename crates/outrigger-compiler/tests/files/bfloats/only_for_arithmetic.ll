; The first needs no quiet NaN. The second is stored as it is, and the third changes infinities too.
; run: bfloats
; show: ir
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %bits = load i16, ptr %job
  %size = and i16 %bits, 32767
  %quiet = or i16 %bits, 64
  %is.nan = icmp ugt i16 %size, 32640
  %chosen = select i1 %is.nan, i16 %quiet, i16 %bits
  %wide = zext i16 %chosen to i32
  %right = shl i32 %wide, 16
  %is.special = icmp ugt i16 %size, 32639
  %other = select i1 %is.special, i16 %quiet, i16 %bits
  %other.wide = zext i16 %other to i32
  %wrong = shl i32 %other.wide, 16
  %first = bitcast i32 %right to float
  %second = bitcast i32 %right to float
  %third = bitcast i32 %wrong to float
  %product = fmul float %first, %third
  store volatile float %product, ptr %job
  store volatile float %second, ptr %job
  ret void
}

; gives:
; define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
;   %bits = load i16, ptr %job, align 2
;   %size = and i16 %bits, 32767
;   %quiet = or i16 %bits, 64
;   %is.nan = icmp ugt i16 %size, 32640
;   %chosen = select i1 %is.nan, i16 %quiet, i16 %bits
;   %wide = zext i16 %chosen to i32
;   %right = shl i32 %wide, 16
;   %is.special = icmp ugt i16 %size, 32639
;   %other = select i1 %is.special, i16 %quiet, i16 %bits
;   %other.wide = zext i16 %other to i32
;   %wrong = shl i32 %other.wide, 16
;   %1 = zext i16 %bits to i32
;   %2 = shl i32 %1, 16
;   %first = bitcast i32 %2 to float
;   %second = bitcast i32 %right to float
;   %third = bitcast i32 %wrong to float
;   %product = fmul float %first, %third
;   store volatile float %product, ptr %job, align 4
;   store volatile float %second, ptr %job, align 4
;   ret void
; }

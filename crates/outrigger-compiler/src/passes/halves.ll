; The conversions of x86's F16C and of Arm, for targets that have no such instruction. They round to the nearest even value, and
; keep a NaN's sign and as much of its payload as fits. Nothing here depends on how a device rounds or flushes.

define float @outrigger.half.widen(i16 %half) #0 {
  %bits = zext i16 %half to i32
  %size = and i32 %bits, 32767
  %moved = shl i32 %size, 13
  ; The biases differ by 112.
  %normal = add i32 %moved, 939524096
  ; A subnormal number counts units of 2^-24.
  %units = sitofp i32 %size to float
  %scaled = fmul float %units, 0x3E70000000000000
  %subnormal = bitcast float %scaled to i32
  %is.small = icmp ult i32 %size, 1024
  %finite = select i1 %is.small, i32 %subnormal, i32 %normal
  %is.nan = icmp ugt i32 %size, 31744
  %top = select i1 %is.nan, i32 2143289344, i32 2139095040
  %special = or i32 %moved, %top
  %is.finite = icmp ult i32 %size, 31744
  %unsigned = select i1 %is.finite, i32 %finite, i32 %special
  %low.sign = and i32 %bits, 32768
  %sign = shl i32 %low.sign, 16
  %signed = or i32 %unsigned, %sign
  %float = bitcast i32 %signed to float
  ret float %float
}

define i16 @outrigger.half.narrow(float %float) #0 {
  %bits = bitcast float %float to i32
  %size = and i32 %bits, 2147483647
  ; Below 2^-14, the leading bit joins the fraction, and more than 13 bits are dropped.
  %is.small = icmp ult i32 %size, 947912704
  %fraction = and i32 %size, 8388607
  %whole = or i32 %fraction, 8388608
  %rebiased = sub i32 %size, 939524096
  %exact = select i1 %is.small, i32 %whole, i32 %rebiased
  %exponent = lshr i32 %size, 23
  %wanted = sub i32 126, %exponent
  %limited = call i32 @llvm.umin.i32(i32 %wanted, i32 25)
  %dropped = select i1 %is.small, i32 %limited, i32 13
  %kept = lshr i32 %exact, %dropped
  %odd = and i32 %kept, 1
  %spare = sub i32 33, %dropped
  %below.tie = lshr i32 -1, %spare
  %nudge = add i32 %below.tie, %odd
  %nudged = add i32 %exact, %nudge
  %rounded = lshr i32 %nudged, %dropped
  %number = call i32 @llvm.umin.i32(i32 %rounded, i32 31744)
  %payload = lshr i32 %fraction, 13
  %nan = or i32 %payload, 32256
  %is.nan = icmp ugt i32 %size, 2139095040
  %unsigned = select i1 %is.nan, i32 %nan, i32 %number
  %high = lshr i32 %bits, 16
  %sign = and i32 %high, 32768
  %signed = or i32 %unsigned, %sign
  %half = trunc i32 %signed to i16
  ret i16 %half
}

attributes #0 = { noinline nounwind willreturn speculatable memory(none) "no-builtins" }

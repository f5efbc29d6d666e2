; Memory is reached by bytes.
; run: opencl
; job: output:4
; show: image
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %old = load i16, ptr %output
  %new = add i16 %old, 1
  store i16 %new, ptr %output
  ret void
}

; gives:
; ; outrigger-ir
; kernel kernel_0 items {
;   region 0
;   %0:u64 = argument parameter.0 low
;   %1:u64 = and %0 0xffffff0000000000:u64
;   %4:u64 = index item.0
;   %5:u64 = argument start.0 low
;   %6:u64 = add %5 %4
;   %7:u64 = shl %6 2:u64
;   %8:u64 = add %0 %7
;   %9:u64 = sub %8 %1
;   %10:u32 = load region.0 2 %9 0:u32
;   %11:u32 = and %10 65535:u32
;   %12:u32 = add %11 1:u32
;   %13:u32 = and %12 65535:u32
;   %14:u64 = sub %8 %1
;   store region.0 2 %14 0:u32 %13
; }

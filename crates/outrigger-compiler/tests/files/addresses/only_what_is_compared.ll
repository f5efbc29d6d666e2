; A static that meets a captured address gets a parameter. A table that a loop walks over stays the kernel's alone.
; run: addresses parameters
; job: output:4 reference:4 word
; statics: unit table
; show: findings
@unit = internal constant i32 1
@table = internal constant [3 x i32] [i32 5, i32 6, i32 7]

define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %output = load ptr, ptr %job
  %field = getelementptr i64, ptr %job, i64 3
  %reference = load ptr, ptr %field
  %is_unit = icmp eq ptr %reference, @unit
  %first = zext i1 %is_unit to i32
  %end = getelementptr i32, ptr @table, i64 %x
  br label %round
round:
  %at = phi ptr [ @table, %start ], [ %next, %round ]
  %sum = phi i32 [ %first, %start ], [ %more, %round ]
  %item = load i32, ptr %at
  %more = add i32 %sum, %item
  %next = getelementptr i32, ptr %at, i64 1
  %is_over = icmp eq ptr %next, %end
  br i1 %is_over, label %done, label %round
done:
  store i32 %more, ptr %output
  ret void
}

; gives:
; parameter: the pointer at [0]
; parameter: the pointer at [24]
; parameter: Static { symbol: "unit", shape: ShapeId(4) }

; Products of signed and unsigned bytes are added up four at a time.
; run: cuda
; job: output:4 slice:1 slice:1
; count: image dp4a .local
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %width = call i64 @prelude.word(ptr %job, i64 6)
  %first = mul i64 %x, %width
  %any = icmp ne i64 %width, 0
  br i1 %any, label %round, label %end
round:
  %k = phi i64 [ 0, %start ], [ %next, %round ]
  %sum = phi i32 [ 0, %start ], [ %more, %round ]
  %index = add i64 %first, %k
  %matrix.field = getelementptr i64, ptr %job, i64 3
  %vector.field = getelementptr i64, ptr %job, i64 5
  %matrix = load ptr, ptr %matrix.field
  %vector = load ptr, ptr %vector.field
  %left = getelementptr i8, ptr %matrix, i64 %index
  %right = getelementptr i8, ptr %vector, i64 %k
  %a = load i8, ptr %left
  %b = load i8, ptr %right
  %signed = sext i8 %a to i32
  %unsigned = zext i8 %b to i32
  %product = mul i32 %signed, %unsigned
  %more = add i32 %sum, %product
  %next = add nuw i64 %k, 1
  %again = icmp ult i64 %next, %width
  br i1 %again, label %round, label %end
end:
  %total = phi i32 [ 0, %start ], [ %more, %round ]
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %total, ptr %output
  ret void
}

; gives:
; sm_70: a direct entry
; sm_70: rows are spread from [256] rounds
; image: 20 dp4a.u32.s32
; image: no .local

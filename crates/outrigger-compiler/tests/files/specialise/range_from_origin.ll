; An index below `(start..start + 4).len()` is proved for all items, however far their starts lie apart.
; run: up to specialise
; job: output:4 slice:4 word
; launch: 100 with 0 100 0 0 404 4
; launch: 100 with 0 100 0 0 399 4
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %size = call i64 @prelude.word(ptr %job, i64 5)
  %start = mul i64 %x, %size
  %end = add i64 %start, %size
  %length = call i64 @llvm.usub.sat.i64(i64 %end, i64 %start)
  %half = lshr i64 %length, 1
  %index = add i64 %start, %half
  %past = add i64 %index, 1
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %past)
  %value = load i32, ptr %source
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; 100 with 0 100 0 0 404 4: variant 1
; 100 with 0 100 0 0 399 4: variant 0

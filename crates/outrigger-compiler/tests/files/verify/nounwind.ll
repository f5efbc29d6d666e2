; verify: inline
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) nounwind {
  %element = call ptr @prelude.index(ptr %job, i64 0, i64 %x)
  ret void
}

; gives:
; after the pass `inline`, `outrigger.item` is `nounwind`, but `prelude.index` may unwind through it

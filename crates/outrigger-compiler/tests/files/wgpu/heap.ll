; run: wgpu
; job: output:4
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %memory = call ptr @"__rustc::__rust_alloc"(i64 %x, i64 4)
  %value = load i32, ptr %memory
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; refused: it allocates or prints, which needs a heap; use a local array, or run it on `cpu` or `cuda`

; A loop without a gang says why.
; run: cpu
; job: output:4
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %memory = call ptr @"__rustc::__rust_alloc"(i64 %x, i64 4)
  %value = load i32, ptr %memory
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store i32 %value, ptr %output
  ret void
}

; gives:
; x86-64: gangs of 1 x 1, since it uses the heap
; x86-64-v3: gangs of 1 x 1, since it uses the heap
; x86-64-v4: gangs of 1 x 1, since it uses the heap

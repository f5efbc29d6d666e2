; Other items may change an atomic, so its slice is neither `noalias` nor `readonly`, unlike the plain one.
; run: up to parameters
; job: atomics:4 slice:4
; count: parameters.ll noalias readonly atomicrmw
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %source = call ptr @prelude.index(ptr %job, i64 2, i64 %x)
  %value = load i32, ptr %source
  %counter = call ptr @prelude.index(ptr %job, i64 0, i64 0)
  %old = atomicrmw add ptr %counter, i32 %value monotonic
  ret void
}

; gives:
; parameters.ll: 1 noalias
; parameters.ll: 1 readonly
; parameters.ll: 1 atomicrmw

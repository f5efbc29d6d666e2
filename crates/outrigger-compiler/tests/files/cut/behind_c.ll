; What lies behind a call of C is gone before anything is inlined.
; run: cut inline
; count: inline.ll @outrigger.obstacle fdiv
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %number = call double @drand48()
  %third = fdiv double %number, 3.0
  store double %third, ptr %job
  ret void
}
declare double @drand48()

; gives:
; inline.ll: 1 @outrigger.obstacle
; inline.ll: no fdiv

; Exact floats keep their order. Each row goes through shared memory, and nothing is fused.
; run: cuda
; job: output:4 slice:4 slice:4
; count: image ld.global.nc.v4 st.shared.v4 ld.shared.v4 fma .local
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %width = call i64 @prelude.word(ptr %job, i64 6)
  %first = mul i64 %x, %width
  %any = icmp ne i64 %width, 0
  br i1 %any, label %round, label %end
round:
  %k = phi i64 [ 0, %start ], [ %next, %round ]
  %sum = phi float [ 0.0, %start ], [ %more, %round ]
  %index = add i64 %first, %k
  %left = call ptr @prelude.index(ptr %job, i64 3, i64 %index)
  %right = call ptr @prelude.index(ptr %job, i64 5, i64 %k)
  %a = load float, ptr %left
  %b = load float, ptr %right
  %product = fmul float %a, %b
  %more = fadd float %sum, %product
  %next = add nuw i64 %k, 1
  %again = icmp ult i64 %next, %width
  br i1 %again, label %round, label %end
end:
  %total = phi float [ 0.0, %start ], [ %more, %round ]
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  store float %total, ptr %output
  ret void
}

; gives:
; sm_70: a direct entry
; sm_70: rows are staged from [32] rounds
; image: 8 ld.global.nc.v4.b32
; image: 8 st.shared.v4.b32
; image: 16 ld.shared.v4.b32
; image: no fma
; image: no .local

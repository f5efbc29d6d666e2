; With `fast_math`, a warp shares a row product, and reads it 16 bytes at a time.
; run: cuda
; fast-math:
; job: output:4 slice:4 slice:4
; count: image ld.global.nc.v4 shfl .shared .local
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
; sm_70: rows are spread from [64] rounds
; image: 10 ld.global.nc.v4.b32
; image: 5 shfl.sync.bfly.b32
; image: 1 shfl.sync.idx.b32
; image: no .shared
; image: no .local

; A barrier comes between the copy into a stage and the loads from it. Only the second image has tensor cores.
; run: cuda
; job: output:4 slice:4
; count: image mma ldmatrix cp.async
; count: sm_80.ll @llvm.nvvm.mma @llvm.nvvm.ldmatrix @llvm.nvvm.barrier
declare i1 @"outrigger_abi::intrinsic::has_tensor_cores"() nounwind
declare void @"outrigger_abi::intrinsic::copy_chunk"(ptr, ptr, i64) nounwind
declare void @"outrigger_abi::intrinsic::load_fragment"(ptr, ptr, i1) nounwind
declare void @"outrigger_abi::intrinsic::multiply_tile"(ptr, ptr, ptr, i32) nounwind
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
start:
  %context = alloca [2 x ptr]
  %stage = call ptr @"outrigger_abi::intrinsic::shared"(i64 32, i64 1, i64 1, i64 16, i64 16)
  store ptr %stage, ptr %context
  %second = getelementptr ptr, ptr %context, i64 1
  store ptr %job, ptr %second
  %has = call i1 @"outrigger_abi::intrinsic::has_tensor_cores"()
  br i1 %has, label %cores, label %end
cores:
  call void @"outrigger_abi::intrinsic::thread_loop"(ptr %context, ptr @fetch, i64 32, i64 1, i64 1)
  call void @"outrigger_abi::intrinsic::thread_loop"(ptr %context, ptr @multiply, i64 32, i64 1, i64 1)
  br label %end
end:
  ret void
}
define internal void @fetch(ptr %context, i64 %x, i64 %y, i64 %z) {
  %stage = load ptr, ptr %context
  %second = getelementptr ptr, ptr %context, i64 1
  %job = load ptr, ptr %second
  %field = getelementptr i64, ptr %job, i64 3
  %from = load ptr, ptr %field
  %to = getelementptr i128, ptr %stage, i64 %x
  call void @"outrigger_abi::intrinsic::copy_chunk"(ptr %to, ptr %from, i64 16)
  ret void
}
define internal void @multiply(ptr %context, i64 %x, i64 %y, i64 %z) {
  %fragment = alloca [4 x i32]
  %sums = alloca [8 x i32]
  store [8 x i32] zeroinitializer, ptr %sums
  %stage = load ptr, ptr %context
  %row = getelementptr i128, ptr %stage, i64 %x
  call void @"outrigger_abi::intrinsic::load_fragment"(ptr %fragment, ptr %row, i1 true)
  call void @"outrigger_abi::intrinsic::multiply_tile"(ptr %sums, ptr %fragment, ptr %fragment, i32 2)
  %sum = load i32, ptr %sums
  %second = getelementptr ptr, ptr %context, i64 1
  %job = load ptr, ptr %second
  %start = load ptr, ptr %job
  %output = getelementptr i32, ptr %start, i64 %x
  store i32 %sum, ptr %output
  ret void
}

; gives:
; sm_70: a direct entry
; sm_80: a direct entry
; image: no mma
; image: no ldmatrix
; image: no cp.async
; sm_80.ll: 4 @llvm.nvvm.mma.m16n8k16.row.col.bf16
; sm_80.ll: 2 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3
; sm_80.ll: 2 @llvm.nvvm.barrier.cta.sync.aligned.all

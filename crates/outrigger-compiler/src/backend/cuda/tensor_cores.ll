; The markers of tensor cores, from sm_80 on. `outrigger_abi::intrinsic` says what each does.

define i1 @outrigger.is_global(ptr %address) #0 {
  %is.global = call i1 @llvm.nvvm.isspacep.global(ptr %address)
  ret i1 %is.global
}

define void @outrigger.copy_chunk(ptr %to, ptr %from, i64 %bytes) #0 {
  %shared = addrspacecast ptr %to to ptr addrspace(3)
  %global = addrspacecast ptr %from to ptr addrspace(1)
  %size = trunc i64 %bytes to i32
  call void @llvm.nvvm.cp.async.cg.shared.global.16.s(ptr addrspace(3) %shared, ptr addrspace(1) %global, i32 %size)
  ret void
}

define void @outrigger.await_copies() #0 {
  call void @llvm.nvvm.cp.async.commit.group()
  call void @llvm.nvvm.cp.async.wait.group(i32 1)
  ret void
}

define void @outrigger.load_fragment(ptr %to, ptr %row, i1 %transposes) #0 {
  %shared = addrspacecast ptr %row to ptr addrspace(3)
  br i1 %transposes, label %across, label %along
along:
  %rows = call { i32, i32, i32, i32 } @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3(ptr addrspace(3) %shared) #0
  store { i32, i32, i32, i32 } %rows, ptr %to
  ret void
across:
  %columns = call { i32, i32, i32, i32 } @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3(ptr addrspace(3) %shared) #0
  store { i32, i32, i32, i32 } %columns, ptr %to
  ret void
}

; An instruction makes 8 columns.
define void @outrigger.multiply_tile(ptr %sums, ptr %left, ptr %right, i32 %factors) #0 {
  call void @outrigger.multiply_columns(ptr %sums, ptr %left, ptr %right, i32 %factors)
  %more.sums = getelementptr i32, ptr %sums, i64 4
  %more.right = getelementptr i32, ptr %right, i64 2
  call void @outrigger.multiply_columns(ptr %more.sums, ptr %left, ptr %more.right, i32 %factors)
  ret void
}

define internal void @outrigger.multiply_columns(ptr %sums, ptr %left, ptr %right, i32 %factors) alwaysinline #0 {
  %a = load [4 x i32], ptr %left
  %b = load [2 x i32], ptr %right
  %a0 = extractvalue [4 x i32] %a, 0
  %a1 = extractvalue [4 x i32] %a, 1
  %a2 = extractvalue [4 x i32] %a, 2
  %a3 = extractvalue [4 x i32] %a, 3
  %b0 = extractvalue [2 x i32] %b, 0
  %b1 = extractvalue [2 x i32] %b, 1
  %is.integer = icmp eq i32 %factors, 0
  br i1 %is.integer, label %i8, label %floats
i8:
  %n = load [4 x i32], ptr %sums
  %n0 = extractvalue [4 x i32] %n, 0
  %n1 = extractvalue [4 x i32] %n, 1
  %n2 = extractvalue [4 x i32] %n, 2
  %n3 = extractvalue [4 x i32] %n, 3
  %of.i8 = call { i32, i32, i32, i32 } @llvm.nvvm.mma.m16n8k32.row.col.s8(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, i32 %n0, i32 %n1, i32 %n2, i32 %n3) #0
  store { i32, i32, i32, i32 } %of.i8, ptr %sums
  ret void
floats:
  %x = load [4 x float], ptr %sums
  %x0 = extractvalue [4 x float] %x, 0
  %x1 = extractvalue [4 x float] %x, 1
  %x2 = extractvalue [4 x float] %x, 2
  %x3 = extractvalue [4 x float] %x, 3
  %is.f16 = icmp eq i32 %factors, 1
  br i1 %is.f16, label %f16, label %bf16
f16:
  %a0.pair = bitcast i32 %a0 to <2 x half>
  %a1.pair = bitcast i32 %a1 to <2 x half>
  %a2.pair = bitcast i32 %a2 to <2 x half>
  %a3.pair = bitcast i32 %a3 to <2 x half>
  %b0.pair = bitcast i32 %b0 to <2 x half>
  %b1.pair = bitcast i32 %b1 to <2 x half>
  %of.f16 = call { float, float, float, float } @llvm.nvvm.mma.m16n8k16.row.col.f32.f32(<2 x half> %a0.pair, <2 x half> %a1.pair, <2 x half> %a2.pair, <2 x half> %a3.pair, <2 x half> %b0.pair, <2 x half> %b1.pair, float %x0, float %x1, float %x2, float %x3) #0
  store { float, float, float, float } %of.f16, ptr %sums
  ret void
bf16:
  %of.bf16 = call { float, float, float, float } @llvm.nvvm.mma.m16n8k16.row.col.bf16(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, float %x0, float %x1, float %x2, float %x3) #0
  store { float, float, float, float } %of.bf16, ptr %sums
  ret void
}

attributes #0 = { convergent nounwind }

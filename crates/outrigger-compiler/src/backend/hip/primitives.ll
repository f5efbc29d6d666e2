; The device crate's primitives on AMD's GPUs. The lanes of a wavefront, 32 or 64 of them, move in lockstep.

define i32 @outrigger_gpu_thread() nounwind {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %size = getelementptr i8, ptr addrspace(4) %hidden, i64 12
  %narrow = load i16, ptr addrspace(4) %size
  %width = zext i16 %narrow to i32
  %block.x = call i32 @llvm.amdgcn.workgroup.id.x()
  %block.y = call i32 @llvm.amdgcn.workgroup.id.y()
  %row = mul i32 %y, %width
  %local = add i32 %row, %x
  %blocks = add i32 %block.x, %block.y
  %before = mul i32 %blocks, 256
  %thread = add i32 %before, %local
  ret i32 %thread
}

define i32 @outrigger_gpu_lanes() nounwind {
  %lanes = call i32 @llvm.amdgcn.wavefrontsize()
  ret i32 %lanes
}

define i32 @outrigger_gpu_turns() nounwind {
  %lanes = call i32 @llvm.amdgcn.wavefrontsize()
  ret i32 %lanes
}

define i32 @outrigger_gpu_turn() nounwind {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  ret i32 %lane
}

define void @outrigger_gpu_end_turn() nounwind convergent {
  call void @llvm.amdgcn.wave.barrier()
  ret void
}

define void @outrigger_gpu_pause() nounwind {
  call void @llvm.amdgcn.s.sleep(i32 8)
  ret void
}

define void @outrigger_gpu_exit() nounwind {
  call void @llvm.amdgcn.endpgm()
  unreachable
}

; The stack grows upwards, and a local's address counts the bytes of one lane.
define i32 @outrigger_gpu_stack_pointer() nounwind {
  %local = alloca i32, addrspace(5)
  %address = ptrtoint ptr addrspace(5) %local to i32
  ret i32 %address
}

; A block's barrier. The instruction itself orders no memory.
define void @outrigger_gpu_barrier() nounwind convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

; What the lanes of a warp do together. A wavefront of 64 is two warps.

define i1 @outrigger_gpu_warp_is_whole() nounwind convergent {
  %whole = call i1 @outrigger_gpu_warp_all(i1 true)
  ret i1 %whole
}

define void @outrigger_gpu_warp_barrier() nounwind convergent {
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  ret void
}

define i1 @outrigger_gpu_warp_all(i1 %condition) nounwind convergent {
  %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %condition)
  %lane = call i32 @outrigger_gpu_turn()
  %first = and i32 %lane, 32
  %shift = zext i32 %first to i64
  %shifted = lshr i64 %votes, %shift
  %own = trunc i64 %shifted to i32
  %all = icmp eq i32 %own, -1
  ret i1 %all
}

define i32 @outrigger_gpu_warp_first(i32 %own) nounwind convergent {
  %lane = call i32 @outrigger_gpu_turn()
  %bits = and i32 %lane, 31
  %first = call i32 @outrigger_gpu_warp_swap(i32 %own, i32 %bits)
  ret i32 %first
}

; The value of the lane whose number differs in these bits.
define i32 @outrigger_gpu_warp_swap(i32 %own, i32 %bits) nounwind convergent {
  %lane = call i32 @outrigger_gpu_turn()
  %partner = xor i32 %lane, %bits
  %byte = shl i32 %partner, 2
  %other = call i32 @llvm.amdgcn.ds.bpermute(i32 %byte, i32 %own)
  ret i32 %other
}

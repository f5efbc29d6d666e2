; The device crate's primitives on NVIDIA's GPUs. From sm_70 on, each lane makes progress of its own.

define i32 @outrigger_gpu_thread() nounwind {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block.x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %block.y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %row = mul i32 %y, %width
  %local = add i32 %row, %x
  %blocks = add i32 %block.x, %block.y
  %before = mul i32 %blocks, 256
  %thread = add i32 %before, %local
  ret i32 %thread
}

define i32 @outrigger_gpu_lanes() nounwind {
  ret i32 32
}

define i32 @outrigger_gpu_turns() nounwind {
  ret i32 1
}

define i32 @outrigger_gpu_turn() nounwind {
  ret i32 0
}

define void @outrigger_gpu_end_turn() nounwind {
  ret void
}

define void @outrigger_gpu_pause() nounwind {
  call void @llvm.nvvm.nanosleep(i32 256)
  ret void
}

define void @outrigger_gpu_exit() nounwind {
  call void @llvm.nvvm.exit()
  unreachable
}

; The stack grows downwards.
define i32 @outrigger_gpu_stack_pointer() nounwind {
  %falling = call i32 asm sideeffect "stacksave.u32 $0;", "=r"() nounwind
  %rising = sub i32 0, %falling
  ret i32 %rising
}

; As assembly, so that LLVM leaves it whole. `ptxas` makes one instruction of these two, and three of a `mad.wide`.
define ptr addrspace(1) @outrigger_gpu_advance(ptr addrspace(1) %pointer, i32 %count, i32 %size) nounwind {
  %next = call ptr addrspace(1) asm "{ .reg .s64 step; mul.wide.s32 step, $2, $3; add.s64 $0, $1, step; }", "=l,l,r,r"(ptr addrspace(1) %pointer, i32 %count, i32 %size) nounwind willreturn memory(none)
  ret ptr addrspace(1) %next
}

; What the lanes of a warp do together.

define i1 @outrigger_gpu_warp_is_whole() nounwind convergent {
  %lanes = call i32 @llvm.nvvm.activemask()
  %whole = icmp eq i32 %lanes, -1
  ret i1 %whole
}

define void @outrigger_gpu_warp_barrier() nounwind convergent {
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  ret void
}

define i1 @outrigger_gpu_warp_all(i1 %condition) nounwind convergent {
  %all = call i1 @llvm.nvvm.vote.all.sync(i32 -1, i1 %condition)
  ret i1 %all
}

define i32 @outrigger_gpu_warp_first(i32 %own) nounwind convergent {
  %first = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %own, i32 0, i32 31)
  ret i32 %first
}

; The value of the lane whose number differs in these bits.
define i32 @outrigger_gpu_warp_swap(i32 %own, i32 %bits) nounwind convergent {
  %other = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %own, i32 %bits, i32 31)
  ret i32 %other
}

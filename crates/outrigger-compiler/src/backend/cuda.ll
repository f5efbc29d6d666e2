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

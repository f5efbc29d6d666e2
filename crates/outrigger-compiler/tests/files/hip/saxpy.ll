; Each variant is a kernel, and none needs a stack.
; run: hip
; job: output:4 slice:4
; count: amdgcn.ll amdgpu_kernel alloca @llvm.trap @llvm.fma
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %source = call ptr @prelude.index(ptr %job, i64 3, i64 %x)
  %value = load float, ptr %source
  %output = call ptr @prelude.output(ptr %job, i64 %x)
  %old = load float, ptr %output
  %scaled = fmul float %value, 2.5
  %sum = fadd float %scaled, %old
  store float %sum, ptr %output
  ret void
}

; gives:
; amdgcn.ll: 2 amdgpu_kernel
; amdgcn.ll: no alloca
; amdgcn.ll: no @llvm.trap
; amdgcn.ll: no @llvm.fma

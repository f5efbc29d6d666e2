// A program with LLVM 23's start-up code and no I/O, so with no client to tell its release by.

#include <gpuintrin.h>

static volatile int value = 1;
__attribute__((constructor)) static void prepare(void) { value += 20; }

__gpu_kernel void _begin(int argc, char **argv, char **envp) {}
__gpu_kernel void _start(int argc, char **argv, char **envp, int *status) { *status = value; }
__gpu_kernel void _end(void) {}

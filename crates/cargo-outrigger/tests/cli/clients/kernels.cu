// The kernels of the C and cudarc clients.
#include <stdio.h>

__constant__ float scale = 1;

extern "C" __global__ void saxpy(int n, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += scale * x[i];
}

extern "C" __global__ void sum(const float *x, float *total) {
    extern __shared__ float terms[];
    terms[threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) terms[threadIdx.x] += terms[threadIdx.x + step];
    }
    if (threadIdx.x == 0) atomicAdd(total, terms[0]);
}

extern "C" __global__ void greet(const float *total) {
    printf("%-6s|%5.1f|%03d|%llx|%c%%\n", "total", *total, -7, 1ull << 40, 'x');
}

extern "C" __global__ void last_writer(int *cell) {
    *cell = threadIdx.x + 1; // races
}

#include <cstdio>

extern __device__ int calls;
__device__ int twice(int value);
__global__ void apply(int *items) { items[threadIdx.x] = twice(items[threadIdx.x]); }

int main() {
    int host[4] = {1, 2, 3, 4}, *device, count = 0;
    cudaMalloc(&device, sizeof host);
    cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
    apply<<<1, 4>>>(device);
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    cudaMemcpyFromSymbol(&count, calls, sizeof count);
    printf("%d %d %d %d, in %d calls\n", host[0], host[1], host[2], host[3], count);
}

// Kernels whose costs are in every textbook. Each line that is measured has a name.

#include "cases.h"

__global__ void gather(float *out, const float *in, int stride, int offset) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i * stride + offset]; // @gather
}

template <class T, int PITCH> __global__ void transpose(T *out) {
    __shared__ T tile[32][PITCH];
    tile[threadIdx.y][threadIdx.x] = out[threadIdx.x]; // @rows
    __syncthreads();
    out[32 + threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y]; // @columns
}

__global__ void tally(int *bins, int mask) {
    if (threadIdx.x % 32 < 8)
        atomicAdd(bins + (threadIdx.x & mask), 1); // @tally
}

static void run_gather(int stride, int offset) {
    gather<<<4, 64>>>(upload(std::vector<float>(256)), upload(std::vector<float>(8193)), stride, offset);
    OK(cudaDeviceSynchronize());
}

CASE(coalesced) { run_gather(1, 0); }
CASE(shifted) { run_gather(1, 1); }
CASE(every_other) { run_gather(2, 0); }
CASE(strided) { run_gather(32, 0); }
CASE(broadcast) { run_gather(0, 0); }
CASE(conflicting) { transpose<float, 32><<<1, dim3(32, 32)>>>(upload(std::vector<float>(1056))); }
CASE(padded) { transpose<float, 33><<<1, dim3(32, 32)>>>(upload(std::vector<float>(1056))); }
CASE(padded_doubles) { transpose<double, 33><<<1, dim3(32, 32)>>>(upload(std::vector<double>(1056))); }

CASE(colliding) {
    int *bins = upload(Ints(64));
    for (int mask : {1, 63}) tally<<<1, 64>>>(bins, mask);
    CHECK(download(bins, 2) == Ints{9, 9});
}

// Memory, symbols, errors, streams and launches through the runtime API.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cstring>
#include <cuda.h>
#include <thread>

#include "cases.h"

namespace cg = cooperative_groups;

__global__ void add(int *items, int amount) { items[threadIdx.x] += amount; }

CASE(device) {
    cudaDeviceProp properties;
    int count, version;
    memset(&properties, 1, sizeof properties);
    OK(cudaGetDeviceCount(&count));
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaRuntimeGetVersion(&version));
    CHECK(count == 1 && version / 1000 == CUDART_VERSION / 1000 && !strcmp(properties.name, "Outrigger PTX simulator"));
    CHECK(properties.totalGlobalMem == 16ull << 30 && ((char *)&properties)[sizeof properties - 1] == 0);
#define SAME(field, attribute) OK(cudaDeviceGetAttribute(&count, cudaDevAttr##attribute, 0)); CHECK(count && properties.field == count)
    SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    SAME(maxGridSize[2], MaxGridDimZ);
    SAME(major, ComputeCapabilityMajor);
    SAME(multiProcessorCount, MultiProcessorCount);
    SAME(canMapHostMemory, CanMapHostMemory);
    SAME(surfaceAlignment, SurfaceAlignment);
    SAME(l2CacheSize, L2CacheSize);
    SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    SAME(cooperativeLaunch, CooperativeLaunch);
    SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    SAME(memoryPoolsSupported, MemoryPoolsSupported);
    GIVES(cudaErrorInvalidDevice, cudaSetDevice(1));
}

CASE(boxes) {
    int host[3][4][5], back[2][4][5] = {};
    for (int i = 0; i < 60; i++) (**host)[i] = i;
    cudaPitchedPtr box;
    OK(cudaMalloc3D(&box, make_cudaExtent(20, 4, 3)));
    OK(cudaMemset3D(box, 1, make_cudaExtent(20, 4, 3)));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(host, 20, 5, 4), copy.srcPos = make_cudaPos(4, 1, 0);
    copy.dstPtr = box, copy.dstPos = make_cudaPos(0, 0, 1);
    copy.extent = make_cudaExtent(8, 2, 2), copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3DAsync(&copy));
    // The copy has taken pageable bytes by now.
    memset(host, 0, sizeof host);
    OK(cudaMemcpy2D(back, 20, (char *)box.ptr + 4 * box.pitch, box.pitch, 20, 8, cudaMemcpyDefault));
    CHECK(back[0][0][0] == 6 && back[0][1][1] == 12 && back[1][1][0] == 31 && back[1][2][0] == 0x01010101);
    GIVES(cudaErrorInvalidPitchValue, cudaMemcpy2D(back, 8, box.ptr, box.pitch, 20, 2, cudaMemcpyDefault));
}

CASE(pointers) {
    int *device, *pinned, *shared = managed<int>(1), plain[1024] = {}, *mapped;
    OK(cudaMalloc(&device, 0));
    CHECK(!device);
    device = upload(Ints{1});
    OK(cudaHostAlloc(&pinned, 4, cudaHostAllocMapped));
    auto type = [](void *pointer) {
        cudaPointerAttributes attributes;
        OK(cudaPointerGetAttributes(&attributes, pointer));
        return attributes.type;
    };
    CHECK(type(device) == cudaMemoryTypeDevice && type(pinned) == cudaMemoryTypeHost);
    CHECK(type(shared) == cudaMemoryTypeManaged && type(plain) == cudaMemoryTypeUnregistered);
    unsigned flags;
    OK(cudaHostGetFlags(&flags, pinned));
    OK(cudaHostRegister(plain, sizeof plain, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&mapped, plain, 0));
    add<<<1, 1024>>>(mapped, 3);
    OK(cudaHostUnregister(plain));
    CHECK(flags == cudaHostAllocMapped && plain[1023] == 3);
    OK(cudaFreeHost(pinned));
    OK(cudaFree(device));
}

CASE(pools) {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned, properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t pool;
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaDeviceSetMemPool(0, pool));
    cudaStream_t stream = new_stream();
    int *items, result;
    uint64_t used, most;
    OK(cudaMallocAsync(&items, 400, stream));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    CHECK(used == 400);
    OK(cudaMemsetAsync(items, 0, 400, stream));
    add<<<1, 100, 0, stream>>>(items, 7);
    OK(cudaMemcpyAsync(&result, items + 99, 4, cudaMemcpyDeviceToHost, stream));
    OK(cudaFreeAsync(items, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most));
    CHECK(result == 7 && used == 0 && most == 400);
    OK(cudaMemPoolDestroy(pool));
}

__constant__ int factors[3] = {1, 2, 3};
__device__ int total = 100;
__global__ void weigh() { atomicAdd(&total, factors[threadIdx.x]); }

CASE(symbols) {
    int value = 30, *address;
    size_t size;
    OK(cudaMemcpyToSymbol(factors, &value, 4, 8));
    weigh<<<1, 3>>>();
    OK(cudaGetSymbolAddress((void **)&address, total));
    OK(cudaGetSymbolSize(&size, factors));
    CHECK(download(address, 1)[0] == 133 && size == 12);
    GIVES(cudaErrorInvalidValue, cudaMemcpyToSymbol(factors, &value, 4, 9));
    GIVES(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(value, &value, 4));
    GIVES(cudaErrorInvalidMemcpyDirection, cudaMemcpyFromSymbol(&value, total, 4, 0, cudaMemcpyHostToDevice));
    OK(cudaDeviceReset());
    weigh<<<1, 3>>>();
    OK(cudaMemcpyFromSymbol(&value, total, 4));
    CHECK(value == 106);
}

CASE(errors) {
    int *items = upload(Ints{1}), value;
    add<<<1, 1025>>>(items, 1);
    GIVES(cudaErrorInvalidConfiguration, cudaPeekAtLastError());
    std::thread([] { OK(cudaGetLastError()); }).join();
    GIVES(cudaErrorInvalidConfiguration, cudaGetLastError());
    OK(cudaGetLastError());
    add<<<1, 1, 100000>>>(items, 1);
    GIVES(cudaErrorInvalidValue, cudaGetLastError());
    GIVES(cudaErrorInvalidValue, cudaMemcpy(items, &value, 4, cudaMemcpyDeviceToHost));
    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&items, 1ull << 50));
    GIVES(cudaErrorInvalidDeviceFunction, cudaLaunchKernel((void *)puts, 1, 1, nullptr, 0, 0));
    GIVES(cudaErrorNotSupported, cudaFreeArray(nullptr));
    CHECK(!strcmp(cudaGetErrorName(cudaErrorIllegalAddress), "cudaErrorIllegalAddress"));
    CHECK(!strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
    CHECK(!strcmp(cudaGetErrorString(cudaErrorInvalidSymbol), "invalid symbol"));
}

CASE(sticky) {
    add<<<1, 1>>>(nullptr, 1);
    OK(cudaGetLastError());
    GIVES(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    int *items;
    GIVES(cudaErrorIllegalAddress, cudaMalloc(&items, 4));
    OK(cudaDeviceReset());
    add<<<1, 1>>>(items = upload(Ints{1}), 1);
    CHECK(download(items, 1) == Ints{2});
}

__global__ void __launch_bounds__(256) reverse(int *items) {
    extern __shared__ int dynamic[];
    __shared__ int fixed[64];
    dynamic[20000 + threadIdx.x] = fixed[threadIdx.x] = items[threadIdx.x];
    __syncthreads();
    items[threadIdx.x] = dynamic[20001 - threadIdx.x] + fixed[threadIdx.x] * 10;
}

CASE(functions) {
    cudaFuncAttributes attributes;
    int grid, block, *items = upload(Ints{1, 2});
    OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000));
    OK(cudaFuncGetAttributes(&attributes, reverse));
    CHECK(attributes.sharedSizeBytes == 256 && attributes.maxThreadsPerBlock == 256 && attributes.binaryVersion == 90);
    CHECK(attributes.maxDynamicSharedSizeBytes == 90000);
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, add));
    CHECK(grid == 32 && block == 1024);
    cudaLaunchConfig_t config = {1, 2, 90000};
    OK(cudaLaunchKernelEx(&config, reverse, items));
    CHECK(download(items, 2) == Ints{12, 21});
    // The driver API shares the runtime's context and its handles.
    cudaFunction_t function;
    int amount = 5;
    void *arguments[] = {&items, &amount};
    OK(cudaGetFuncBySymbol(&function, (void *)add));
    CHECK(cuLaunchKernel(function, 1, 1, 1, 2, 1, 1, 0, 0, arguments, 0) == CUDA_SUCCESS && download(items, 2) == Ints{17, 26});
}

__global__ void ranks(int *sums, int *out) {
    cg::grid_group grid = cg::this_grid();
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    int sum = cg::reduce(tile, (int)grid.thread_rank(), cg::plus<int>());
    if (tile.thread_rank() == 0) sums[grid.thread_rank() / 32] = sum;
    grid.sync();
    out[grid.thread_rank()] = sums[7 - grid.thread_rank() / 32] + cg::inclusive_scan(tile, 1);
}

CASE(cooperative) {
    int *sums = upload(Ints(8)), *out = managed<int>(256);
    void *arguments[] = {&sums, &out};
    GIVES(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel((void *)ranks, 100000, 64, arguments));
    OK(cudaLaunchCooperativeKernel((void *)ranks, 4, 64, arguments));
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < 256; i++) CHECK(out[i] == 496 + 1024 * (7 - i / 32) + i % 32 + 1);
}

CASE(events) {
    cudaEvent_t start, end;
    cudaStream_t stream = new_stream();
    int *items = managed<int>(1);
    float time = -1;
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&time, start, end));
    OK(cudaEventRecord(start, stream));
    add<<<1, 1, 0, stream>>>(items, 2);
    OK(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t status, void *items) { *(int *)items *= 10 + status; }, items, 0));
    OK(cudaEventRecord(end, stream));
    OK(cudaStreamDestroy(stream));
    while (cudaEventQuery(end) == cudaErrorNotReady) {}
    OK(cudaEventElapsedTime(&time, start, end));
    CHECK(*items == 20 && time > 0);
}

static int *late;
static struct Late {
    ~Late() { if (late) CHECK(download(late, 1) == Ints{7} && cudaFree(late) == cudaSuccess); }
} last;

CASE(at_exit) {
    add<<<1, 1>>>(late = upload(Ints{1}), 1);
    atexit([] { add<<<1, 1>>>(late, 5); });
}

__global__ void last_writer(int *winner) {
    if (threadIdx.x == 0) return;
    *winner = threadIdx.x; // @race
}

CASE(race) {
    last_writer<<<1, planted ? 64 : 2>>>(upload(Ints{0}));
    cudaDeviceSynchronize();
}

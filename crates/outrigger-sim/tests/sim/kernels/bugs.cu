// One planted bug for each check. With -DPLANTED=0 each kernel is its corrected twin.
// A comment `@kernel` marks each line that the kernel's report must name.
// `out` has 128 uninitialised ints, `in` holds 0 to 127, and `zero` has 128 zeros. A launch is 2 blocks of 64 threads.
#include <assert.h>
#include <stdio.h>
#include <cuda/atomic>

#define KERNEL(name) extern "C" __global__ void name(int *out, const int *in, int *zero, int *other)
#define GLOBAL_ID (blockIdx.x * blockDim.x + threadIdx.x)
#define UNLESS_PLANTED if (!PLANTED)

__constant__ int table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__constant__ int next_table[8] = {9};
__device__ int counters[8];

KERNEL(global_overrun) {
    out[GLOBAL_ID + PLANTED] = 1; // @global_overrun
}

KERNEL(global_underrun) {
    int value = in[(int)GLOBAL_ID - PLANTED]; // @global_underrun
    out[GLOBAL_ID] = value;
}

KERNEL(variable_overrun) {
    atomicAdd(&counters[threadIdx.x % (8 + PLANTED)], 1); // @variable_overrun
}

KERNEL(shared_overrun) {
    __shared__ int first[64], second[64];
    second[threadIdx.x] = 2;
    first[threadIdx.x + PLANTED] = 1; // @shared_overrun
    __syncthreads();
    out[GLOBAL_ID] = first[63 - threadIdx.x] + second[63 - threadIdx.x];
}

KERNEL(dynamic_overrun) {
    extern __shared__ int dynamic[];
    dynamic[threadIdx.x * (1 + PLANTED)] = 1; // @dynamic_overrun
}

KERNEL(local_overrun) {
    int scratch[8];
    for (int i = 0; i < 8; i++) scratch[in[i]] = i;
    int value = scratch[threadIdx.x % (8 + PLANTED)]; // @local_overrun
    out[GLOBAL_ID] = value;
}

KERNEL(constant_overrun) {
    int value = table[threadIdx.x % (8 + PLANTED)]; // @constant_overrun
    out[GLOBAL_ID] = value + next_table[0];
}

KERNEL(global_misaligned) {
    *(int *)((char *)(out + GLOBAL_ID) + 2 * PLANTED) = 1; // @global_misaligned
}

KERNEL(shared_misaligned) {
    __shared__ __align__(16) int words[264];
    ((int4 *)(words + in[PLANTED]))[threadIdx.x] = make_int4(1, 2, 3, 4); // @shared_misaligned
    __syncthreads();
    out[GLOBAL_ID] = words[threadIdx.x];
}

KERNEL(local_misaligned) {
    int scratch[8];
    for (int i = 0; i < 8; i++) scratch[in[i]] = i;
    int value = *(int *)((char *)scratch + in[PLANTED]); // @local_misaligned
    out[GLOBAL_ID] = value;
}

KERNEL(constant_misaligned) {
    int value = *(const int *)((const char *)table + in[PLANTED]); // @constant_misaligned
    out[GLOBAL_ID] = value;
}

// The host has freed `other`.
KERNEL(freed_by_host) {
    (PLANTED ? other : out)[GLOBAL_ID] = 1; // @freed_by_host
}

// `other` is ordinary host memory.
KERNEL(host_pointer) {
    (PLANTED ? other : out)[GLOBAL_ID] = 1; // @host_pointer
}

KERNEL(freed_by_kernel) {
    volatile int *cell = (int *)malloc(4);
    *cell = 5;
    if (PLANTED) free((void *)cell); // @freed_by_kernel
    int value = *cell; // @freed_by_kernel
    out[GLOBAL_ID] = value;
    UNLESS_PLANTED free((void *)cell);
}

KERNEL(double_free) {
    volatile int *cell = (int *)malloc(4);
    *cell = 5;
    free((void *)cell); // @double_free
    if (in[PLANTED]) free((void *)cell); // @double_free
}

KERNEL(heap_overrun) {
    volatile int *cells = (int *)malloc(12);
    cells[2 + PLANTED] = 5; // @heap_overrun
    free((void *)cells);
}

KERNEL(uninitialised_branch) {
    int value = (PLANTED ? out : zero)[GLOBAL_ID]; // @uninitialised_branch
    if (value > 3) atomicAdd(counters, 1); // @uninitialised_branch
}

KERNEL(uninitialised_index) {
    int indices[8];
    for (int i = 0; i < 8 - PLANTED; i++) indices[in[i]] = i;
    int index = indices[threadIdx.x % 8]; // @uninitialised_index
    int value = in[index]; // @uninitialised_index
    out[GLOBAL_ID] = value;
}

KERNEL(uninitialised_sum) {
    __shared__ int terms[64];
    if (threadIdx.x < 64 - PLANTED) terms[threadIdx.x] = in[GLOBAL_ID];
    for (int step = 32; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) terms[threadIdx.x] += terms[threadIdx.x + step]; // @uninitialised_sum
    }
    if (threadIdx.x == 0) out[blockIdx.x] = terms[0]; // @uninitialised_sum
}

KERNEL(uninitialised_copy) {
    __shared__ int tile[64];
    if (threadIdx.x < 64 - 4 * PLANTED) tile[threadIdx.x] = in[GLOBAL_ID];
    __syncthreads();
    int value = tile[63 - threadIdx.x]; // @uninitialised_copy
    out[GLOBAL_ID] = value; // @uninitialised_copy
}

KERNEL(uninitialised_counter) {
    atomicAdd(PLANTED ? out : zero, 1); // @uninitialised_counter
}

KERNEL(shared_race) {
    __shared__ int tile[64];
    tile[threadIdx.x] = in[GLOBAL_ID]; // @shared_race
    UNLESS_PLANTED __syncthreads();
    int value = tile[(threadIdx.x + 32) % 64]; // @shared_race
    out[GLOBAL_ID] = value;
}

KERNEL(race_after_read) {
    __shared__ int tile[64];
    tile[threadIdx.x] = in[GLOBAL_ID];
    __syncthreads();
    int value = tile[63 - threadIdx.x]; // @race_after_read
    UNLESS_PLANTED __syncthreads();
    tile[threadIdx.x] = value; // @race_after_read
    __syncthreads();
    out[GLOBAL_ID] = tile[0];
}

KERNEL(race_within_warp) {
    __shared__ unsigned char bytes[64];
    bytes[threadIdx.x] = in[GLOBAL_ID]; // @race_within_warp
    UNLESS_PLANTED __syncwarp();
    int value = bytes[threadIdx.x ^ 1]; // @race_within_warp
    out[GLOBAL_ID] = value;
}

KERNEL(global_race) {
    if (threadIdx.x != 0) return;
    if (PLANTED) zero[0] += 1; // @global_race
    else atomicAdd(zero, 1);
}

KERNEL(race_of_scopes) {
    if (PLANTED) atomicAdd_block(zero, 1);
    else atomicAdd(zero, 1);
}

KERNEL(missing_fence) {
    if (GLOBAL_ID == 64) {
        zero[1] = 42; // @missing_fence
        UNLESS_PLANTED __threadfence();
        atomicExch(zero, 1);
    } else if (GLOBAL_ID == 0) {
        while (atomicAdd(zero, 0) == 0) {}
        out[0] = zero[1]; // @missing_fence
    }
}

KERNEL(missing_acquire) {
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(zero[0]);
    if (GLOBAL_ID == 64) {
        zero[1] = 42; // @missing_acquire
        flag.store(1, cuda::memory_order_release);
    } else if (GLOBAL_ID == 0) {
        while (flag.load(PLANTED ? cuda::memory_order_relaxed : cuda::memory_order_acquire) == 0) {}
        out[0] = zero[1]; // @missing_acquire
    }
}

// The last block to finish reads what the other has stored. Every access is atomic, so nothing races.
KERNEL(relaxed_handover) {
    using Word = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (threadIdx.x != 0) return;
    Word(zero[1 + blockIdx.x]).store(42, cuda::memory_order_relaxed); // @relaxed_handover
    if (Word(zero[0]).fetch_add(1, PLANTED ? cuda::memory_order_relaxed : cuda::memory_order_acq_rel) == 1)
        out[0] = Word(zero[2 - blockIdx.x]).load(cuda::memory_order_relaxed); // @relaxed_handover
}

KERNEL(stale_read) {
    volatile int *words = zero;
    if (GLOBAL_ID == 64) {
        words[1] = 42;
        UNLESS_PLANTED __threadfence();
        words[0] = 1;
    } else if (GLOBAL_ID == 0) {
        while (words[0] == 0) {}
        assert(words[1] == 42); // @stale_read
    }
}

// One of two blocks that store and then load must see the other's store, if both have a sequential fence between.
KERNEL(store_buffering) {
    volatile int *words = zero;
    if (threadIdx.x != 0) return;
    words[1 + blockIdx.x] = 1;
    UNLESS_PLANTED __threadfence();
    if (words[2 - blockIdx.x] == 0) assert(atomicAdd(zero, 1) == 0); // @store_buffering
}

KERNEL(skipped_barrier) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 1;
    if (threadIdx.x < 48 || !PLANTED) __syncthreads(); // @skipped_barrier
    out[GLOBAL_ID] = tile[threadIdx.x];
}

KERNEL(different_barriers) {
    if (threadIdx.x < 32) {
        atomicAdd(zero, 1);
        if (PLANTED) __syncthreads(); // @different_barriers
        atomicMax(zero + 1, 2);
    } else {
        atomicOr(zero + 2, 1);
        if (PLANTED) __syncthreads(); // @different_barriers
        atomicMin(zero + 3, 2);
    }
    __syncthreads();
}

KERNEL(mismatched_mask) {
    int value = in[GLOBAL_ID];
    if (threadIdx.x % 32 < 16) value = __shfl_sync(PLANTED ? 0xffffffff : 0xffff, value, 0); // @mismatched_mask
    __syncthreads(); // @mismatched_mask
    out[GLOBAL_ID] = value;
}

KERNEL(forgotten_unlock) {
    int attempts = 0;
    while (atomicCAS(zero, 0, 1) != 0) attempts++; // @forgotten_unlock
    out[GLOBAL_ID] = attempts;
    UNLESS_PLANTED atomicExch(zero, 0);
}

__device__ __noinline__ int descend(const int *in, int depth) {
    volatile int frame[4] = {depth};
    if (depth == 0) return 0;
    return descend(in, depth - in[1]) + frame[depth % 4]; // @stack_overflow
}

KERNEL(stack_overflow) {
    out[GLOBAL_ID] = descend(in, PLANTED ? -1 : 10);
}

KERNEL(failed_assertion) {
    assert(in[GLOBAL_ID] < 128 - PLANTED); // @failed_assertion
}

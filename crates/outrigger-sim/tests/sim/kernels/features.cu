// Correct programs, which must give right answers and no report. Each thread writes one int, and the test says which.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#define KERNEL(name) extern "C" __global__ void name(int *out, const int *in, int *zero)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define LANE (threadIdx.x % 32)
namespace cg = cooperative_groups;

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL(recursion) { out[ID] = fibonacci(in[ID] % 10); }

struct Shape { __device__ virtual int area() const = 0; };
struct Square : Shape { int side; __device__ int area() const override { return side * side; } };
struct Strip : Shape { char length; __device__ int area() const override { return length; } };
__device__ __noinline__ int measure(const Shape &shape) { return shape.area(); }
__device__ int twice(int x) { return 2 * x; }
__device__ int negate(int x) { return -x; }
__device__ int (*functions[2])(int) = {twice, negate};
KERNEL(indirect_calls) {
    Square square;
    Strip strip;
    square.side = strip.length = in[ID];
    out[ID] = functions[ID / 2 % 2](measure(ID % 2 ? (Shape &)square : strip));
}

struct Padded { char tag; double number; short small; };
__device__ __noinline__ Padded bump(Padded value) { value.tag++; value.number *= 2; return value; }
struct Fields { unsigned low : 3, unset : 9, high : 7; };
KERNEL(padding) {
    __shared__ Padded shared[64];
    __shared__ Fields fields[64];
    Padded locals[2];
    locals[in[0]].tag = 1, locals[in[0]].number = ID, locals[in[0]].small = 3;
    memcpy(&shared[threadIdx.x], &locals[in[0]], sizeof(Padded));
    fields[threadIdx.x].low = 5, fields[threadIdx.x].high = 100;
    __syncthreads();
    Padded value = bump(shared[threadIdx.x ^ 1]);
    out[ID] = fields[threadIdx.x ^ 1].low == 5 && fields[threadIdx.x ^ 1].high > 99 ? value.tag + (int)value.number + value.small : -1;
}

__device__ int grid[2][3] = {{1, 2}, {4, 5, 6}};
__device__ int *corner = &grid[1][2];
__constant__ const char *word = "ptx";
__device__ __noinline__ int read(const int *anywhere) { return *anywhere; }
KERNEL(generic_addresses) {
    __shared__ int shared[64];
    int local = 1000;
    shared[threadIdx.x] = 2000;
    const int *places[4] = {&local, &shared[threadIdx.x], corner, &grid[0][2]};
    const int *place = places[in[ID] % 4];
    out[ID] = read(place) + word[1] + __isLocal(place) + 2 * __isShared(place) + 3 * __isGlobal(place);
}

KERNEL(reconvergence) {
    int value = in[ID];
    while (value > 1) {
        if (value % 7 == 0) break;
        if (value % 2 == 0) { value /= 2; continue; }
        value = fibonacci(value % 3) + value;
        value -= 3;
    }
    zero[ID] = value;
    out[ID] = __activemask();
}

KERNEL(shuffles) {
    int sum = in[ID];
    for (int step = 1; step < 8; step *= 2) {
        int below = __shfl_up_sync(~0u, sum, step, 8);
        if (LANE % 8 >= step) sum += below;
    }
    out[ID] = sum + 1000 * __shfl_xor_sync(~0u, in[ID], 5) + 1000000 * (__shfl_down_sync(~0u, LANE, 3, 16) + __shfl_sync(~0u, LANE, -1, 4));
}

KERNEL(divergent_shuffle) {
    if (LANE % 2) out[ID] = __shfl_xor_sync(~0u, in[ID], 1);
    else atomicAdd(zero, 1), out[ID] = -__shfl_xor_sync(~0u, 2 * in[ID], 1);
}

KERNEL(votes) {
    int same, half = LANE < 16 ? 0xffff : 0xffff0000;
    bool right = __ballot_sync(~0u, LANE % 2) == 0xaaaaaaaa && __all_sync(half, LANE < 16) == (LANE < 16);
    right &= __any_sync(~0u, LANE == 31) && !__uni_sync(~0u, LANE);
    right &= __match_any_sync(~0u, (long long)(LANE / 16) << 40) == half;
    right &= __match_all_sync(half, LANE / 16, &same) == half && same;
    right &= __match_all_sync(~0u, LANE, &same) == 0 && !same;
    right &= __reduce_min_sync(~0u, (int)LANE - 3) == -3;
    right &= __reduce_max_sync(~0u, LANE - 3) == ~0u;
    right &= __reduce_or_sync(~0u, LANE) == 31;
    out[ID] = __reduce_add_sync(half, in[ID]) * right;
}

KERNEL(barrier_reductions) {
    if (threadIdx.x >= 50) { out[ID] = -1; __threadfence_block(); return; }
    int count = __syncthreads_count(threadIdx.x % 5 == 0);
    int all = __syncthreads_and(threadIdx.x < 50), any = __syncthreads_or(threadIdx.x == 60);
    zero[ID] = count + 100 * all + 1000 * any;
    atomicExch(&out[ID], zero[ID]);
}

KERNEL(named_barriers) {
    __shared__ int handed[32];
    if (threadIdx.x >= 32) {
        handed[LANE] = in[ID];
        asm volatile("bar.arrive 1, 64;" ::: "memory");
        out[ID] = 0;
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[ID] = handed[LANE];
    }
}

KERNEL(lock_and_grid_barrier) {
    cuda::atomic_ref<int, cuda::thread_scope_device> lock(zero[0]);
    if (ID % 16 == 0) {
        while (lock.exchange(1, cuda::memory_order_acquire)) {}
        zero[1] += in[ID];
        lock.store(0, cuda::memory_order_release);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&zero[2], 1);
        while (*(volatile int *)&zero[2] < gridDim.x) {}
    }
    __syncthreads();
    out[ID] = zero[1];
}

KERNEL(narrow_atomics) {
    __shared__ unsigned char bytes[7];
    __shared__ double total;
    if (threadIdx.x == 0) bytes[5] = total = 0;
    __syncthreads();
    if (threadIdx.x == 40) bytes[4] = 9;
    cuda::atomic_ref<unsigned char, cuda::thread_scope_block>(bytes[5]).fetch_add(1, cuda::memory_order_relaxed);
    unsigned long long *bits = (unsigned long long *)&total, old = *bits, guess;
    do {
        guess = old;
        old = atomicCAS(bits, guess, __double_as_longlong(__longlong_as_double(guess) + 0.5));
    } while (old != guess);
    __syncthreads();
    out[ID] = bytes[4] + bytes[5] + total;
}

struct Node { Node *next; int value; };
KERNEL(heap) {
    Node *list = nullptr;
    for (int i = 0; i < in[ID] % 5; i++) list = new Node{list, i + 1};
    int sum = malloc(1 << 30) ? -100 : 0;
    while (Node *node = list) sum += node->value, list = node->next, delete node;
    out[ID] = sum;
}

KERNEL(dynamic_stack) {
    int count = in[ID] % 6 + 1, *cells = (int *)alloca(count * sizeof(int)), sum = 0;
    for (int i = 0; i < count; i++) cells[in[i]] = i;
    for (int i = 0; i < count; i++) sum += read(cells + i);
    out[ID] = sum;
}

KERNEL(library_math) {
    float x = in[ID] * 0.37f + 0.1f;
    double y = x * 1e7;
    bool right = fabsf(sinf(x) * sinf(x) + cosf(x) * cosf(x) - 1) < 1e-6f && fabs(sin(y) * sin(y) + cos(y) * cos(y) - 1) < 1e-15;
    right &= fabsf(logf(expf(x)) / x - 1) < 1e-5f && fabs(pow(cbrt(y), 3.0) / y - 1) < 1e-14 && fabs(rsqrt(y) * sqrt(y) - 1) < 1e-15;
    __half2 halves = __hfma2(__floats2half2_rn(ID, 2), __float2half2_rn(2), __float2half2_rn(1));
    unsigned __int128 wide = ((unsigned __int128)in[ID] << 70) * 3 / ((unsigned __int128)in[1] << 69);
    out[ID] = right ? __half2int_rn(halves.x + halves.y) + (int)wide + __bfloat162int_rz(__int2bfloat16_rn(257)) : -1;
}

KERNEL(asynchronous_copy) {
    __shared__ __align__(16) int tile[128];
    if (threadIdx.x < 32) __pipeline_memcpy_async(&tile[4 * LANE], &in[4 * LANE], 16, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    out[ID] = tile[ID];
}

KERNEL(cooperative) {
    zero[ID] = in[ID];
    cg::this_grid().sync();
    out[ID] = cg::tiled_partition<4>(cg::this_thread_block()).shfl(zero[127 - ID], 0);
}

KERNEL(wide_tiles) {
    out[ID] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), in[ID], cg::plus<int>());
}

KERNEL(shared_barrier) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int tile[64];
    if (threadIdx.x == 0) init(&barrier, 64);
    __syncthreads();
    cuda::memcpy_async(&tile[threadIdx.x], &in[ID], cuda::aligned_size_t<4>(4), barrier);
    barrier.arrive_and_wait();
    int value = tile[63 - threadIdx.x];
    barrier.wait(barrier.arrive());
    tile[threadIdx.x] = 2 * value;
    if (threadIdx.x >= 32) {
        barrier.arrive_and_drop();
        out[ID] = -1;
        return;
    }
    barrier.arrive_and_wait();
    barrier.arrive_and_wait();
    out[ID] = tile[threadIdx.x + 32];
}

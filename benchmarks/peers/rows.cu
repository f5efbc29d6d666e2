// A matrix times a vector in CUDA C++, for blocks of 128 threads. Each kernel knows that its rows are aligned, and what
// their length is a multiple of.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T> using Row = const T *__restrict__;

template <class T> __device__ T warp_sum(T sum) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    return sum;
}

// One warp for each row. `add` gives the sum with one more of a row's pieces in it.
template <class T, class F> __device__ void warp_per_row(int rows, int pieces, T *out, F add) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    T sum = 0;
#pragma unroll 4
    for (int k = lane; k < pieces; k += 32) sum = add(sum, size_t(row) * pieces, k);
    sum = warp_sum(sum);
    if (lane == 0) out[row] = sum;
}

__device__ float add_dot(float sum, float4 w, float4 x) { return sum + w.x * x.x + w.y * x.y + w.z * x.z + w.w * x.w; }

__global__ void rows_f32(int rows, int n, Row<float4> w, Row<float4> x, float *out) {
    warp_per_row(rows, n / 4, out, [&](float sum, size_t start, int k) { return add_dot(sum, w[start + k], x[k]); });
}

// For any length.
__global__ void rows_f32_odd(int rows, int n, Row<float> w, Row<float> x, float *out) {
    warp_per_row(rows, n, out, [&](float sum, size_t start, int k) { return sum + w[start + k] * x[k]; });
}

template <class Pair> struct __align__(8) Four { Pair low, high; };
__device__ float2 widen(__half2 pair) { return __half22float2(pair); }
__device__ float2 widen(__nv_bfloat162 pair) { return __bfloat1622float2(pair); }

template <class Pair> __global__ void rows_of_halves(int rows, int n, Row<uint2> w, Row<float4> x, float *out) {
    warp_per_row(rows, n / 4, out, [&](float sum, size_t start, int k) {
        uint2 bits = w[start + k];
        auto four = reinterpret_cast<const Four<Pair> &>(bits);
        float2 low = widen(four.low), high = widen(four.high);
        return add_dot(sum, make_float4(low.x, low.y, high.x, high.y), x[k]);
    });
}

__global__ void rows_i8(int rows, int n, Row<int4> w, Row<int4> x, int *out) {
    warp_per_row(rows, n / 16, out, [&](int sum, size_t start, int k) {
        int4 a = w[start + k], b = x[k];
        return __dp4a(a.w, b.w, __dp4a(a.z, b.z, __dp4a(a.y, b.y, __dp4a(a.x, b.x, sum))));
    });
}

// Eight lanes share a group of 32 and its scale.
__global__ void rows_q8(int rows, int n, Row<char4> quants, Row<float> scales, Row<float4> x, float *out) {
    warp_per_row(rows, n / 4, out, [&](float sum, size_t start, int k) {
        char4 q = quants[start + k];
        float4 v = x[k];
        return sum + scales[start / 8 + unsigned(k) / 8] * (q.x * v.x + q.y * v.y + q.z * v.z + q.w * v.w);
    });
}

// Each thread adds up its own row in order, without fusing. Its warp brings 32 columns of 32 rows into shared memory.
// The number of rows is a multiple of the block's threads.
__global__ __launch_bounds__(128) void rows_f32_exact(int n, Row<float4> w, Row<float4> x, float *out) {
    __shared__ float4 tiles[4][32][9], pieces[4][8];
    int row = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / 32, lane = threadIdx.x % 32, width = n / 4;
    const float4 *from = w + size_t(row - lane + lane / 8) * width + lane % 8;
    float sum = 0;
    for (int k = 0; k < width; k += 8) {
#pragma unroll
        for (int pass = 0; pass < 8; pass++) tiles[warp][4 * pass + lane / 8][lane % 8] = from[size_t(4 * pass) * width + k];
        if (lane < 8) pieces[warp][lane] = x[k + lane];
        __syncwarp();
#pragma unroll
        for (int j = 0; j < 8; j++) {
            float4 a = tiles[warp][lane][j], b = pieces[warp][j];
            sum = __fadd_rn(sum, __fmul_rn(a.x, b.x));
            sum = __fadd_rn(sum, __fmul_rn(a.y, b.y));
            sum = __fadd_rn(sum, __fmul_rn(a.z, b.z));
            sum = __fadd_rn(sum, __fmul_rn(a.w, b.w));
        }
        __syncwarp();
    }
    out[row] = sum;
}

__global__ void rows_norm(int rows, int n, Row<float4> gains, float4 *__restrict__ all) {
    int index = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32, width = n / 4;
    if (index >= rows) return;
    float4 *row = all + size_t(index) * width;
    float squares = 0;
#pragma unroll 4
    for (int k = lane; k < width; k += 32) {
        float4 v = row[k];
        squares = add_dot(squares, v, v);
    }
    float scale = rsqrtf(warp_sum(squares) / n + 1e-5f);
#pragma unroll 4
    for (int k = lane; k < width; k += 32) {
        float4 v = row[k], g = gains[k];
        row[k] = make_float4(v.x * (scale * g.x), v.y * (scale * g.y), v.z * (scale * g.z), v.w * (scale * g.w));
    }
}

// The workloads in CUDA C++. The first six have one thread for each item.

// The sizes that kernels have as constants. `counts.cu` has smaller ones.
#ifndef MANDELBROT_SIDE
#define MANDELBROT_SIDE 2048
#define BLUR_SIDE 4096
#define NBODY_COUNT 8192
#define MATMUL_SIDE 1024
#endif

using In = const float *__restrict__;
using Out = float *__restrict__;

extern "C" __global__ void saxpy(int n, In x, In y, Out out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2.5f * x[i] + y[i];
}

// The same with four items for each thread, as Outrigger's kernel has.
extern "C" __global__ void saxpy_wide(int n, const float4 *__restrict__ x, const float4 *__restrict__ y, float4 *__restrict__ out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n / 4) return;
    float4 a = x[i], b = y[i];
    out[i] = make_float4(2.5f * a.x + b.x, 2.5f * a.y + b.y, 2.5f * a.z + b.z, 2.5f * a.w + b.w);
}

extern "C" __global__ void mandelbrot(Out out) {
    constexpr int W = MANDELBROT_SIDE;
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= W || y >= W) return;
    float cr = -2.0f + x * (3.0f / W), ci = -1.5f + y * (3.0f / W), zr = 0, zi = 0;
    int n = 0;
    for (; n < 256 && zr * zr + zi * zi <= 4.0f; n++) {
        float t = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = t;
    }
    out[y * W + x] = n;
}

__device__ float cnd(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float p = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    float w = 0.39894228f * expf(-0.5f * d * d) * p;
    return d > 0 ? 1.0f - w : w;
}

extern "C" __global__ void black_scholes(int n, In S, In K, In T, Out call, Out put) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float s = S[i], k = K[i], t = T[i];
    float vt = 0.3f * sqrtf(t);
    float d1 = (logf(s / k) + 0.065f * t) / vt;
    float n1 = cnd(d1), n2 = cnd(d1 - vt);
    float kd = k * expf(-0.02f * t);
    call[i] = s * n1 - kd * n2;
    put[i] = kd * (1.0f - n2) - s * (1.0f - n1);
}

extern "C" __global__ void blur(In img, Out out) {
    constexpr int W = BLUR_SIDE;
    const float B[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= W || y >= W) return;
    float sum = 0;
#pragma unroll
    for (int j = 0; j < 5; j++)
#pragma unroll
        for (int i = 0; i < 5; i++)
            sum += B[j] * B[i] * img[min(max(y + j - 2, 0), W - 1) * W + min(max(x + i - 2, 0), W - 1)];
    out[y * W + x] = sum;
}

extern "C" __global__ void nbody(In x, In y, In z, In m, Out out) {
    constexpr int N = NBODY_COUNT;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= N) return;
    float xi = x[i], yi = y[i], zi = z[i], sx = 0, sy = 0, sz = 0;
    for (int j = 0; j < N; j++) {
        float dx = x[j] - xi, dy = y[j] - yi, dz = z[j] - zi;
        float inv = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float f = m[j] * inv * inv * inv;
        sx += f * dx;
        sy += f * dy;
        sz += f * dz;
    }
    out[i] = sx;
    out[N + i] = sy;
    out[2 * N + i] = sz;
}

extern "C" __global__ void matmul(In a, In b, Out out) {
    constexpr int N = MATMUL_SIDE;
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= N || y >= N) return;
    float sum = 0;
    for (int k = 0; k < N; k++) sum += a[y * N + k] * b[k * N + x];
    out[y * N + x] = sum;
}

// The same, without knowing its size, as Outrigger's kernel does not.
extern "C" __global__ void matmul_of_any_size(int n, In a, In b, Out out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    out[y * n + x] = sum;
}

// The twin of crates/outrigger/examples/tiled_matmul/kernel.rs, with 16 x 16 threads.
extern "C" __global__ __launch_bounds__(256) void tiled_matmul(int n, In a, In b, Out out) {
    constexpr int TILE = 64, PART = 4, DEPTH = 16;
    __shared__ __align__(16) float left[TILE][DEPTH], right[DEPTH][TILE];
    int x0 = blockIdx.x * TILE, y0 = blockIdx.y * TILE, x = threadIdx.x % 16, y = threadIdx.x / 16;
    auto at = [&](In matrix, int x, int y) { return x < n && y < n ? matrix[y * n + x] : 0.0f; };
    float sums[PART][PART] = {};
    for (int k0 = 0; k0 < n; k0 += DEPTH) {
#pragma unroll
        for (int round = 0; round < TILE * DEPTH / 256; round++) {
            int i = threadIdx.x + 256 * round;
            left[i / DEPTH][i % DEPTH] = at(a, k0 + i % DEPTH, y0 + i / DEPTH);
            right[i / TILE][i % TILE] = at(b, x0 + i % TILE, k0 + i / TILE);
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            for (int j = 0; j < PART; j++)
                for (int i = 0; i < PART; i++) sums[j][i] += left[PART * y + j][k] * right[k][PART * x + i];
        __syncthreads();
    }
    for (int j = 0; j < PART; j++)
        for (int i = 0; i < PART; i++)
            if (x0 + PART * x + i < n && y0 + PART * y + j < n) out[(y0 + PART * y + j) * n + x0 + PART * x + i] = sums[j][i];
}

// The twin of crates/outrigger/examples/tiled_blur/kernel.rs, with 32 x 8 threads.
extern "C" __global__ __launch_bounds__(256) void tiled_blur(int side, In image, Out out) {
    constexpr int TILE = 32;
    const float B[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
    __shared__ float rows[TILE + 4][TILE];
    int x0 = blockIdx.x * TILE, y0 = blockIdx.y * TILE, x = threadIdx.x;
    auto clamp = [&](int index) { return min(max(index - 2, 0), side - 1); };
#pragma unroll
    for (int first = 0; first < TILE + 4; first += 8) {
        int y = first + threadIdx.y;
        if (y >= TILE + 4) break;
        float sum = 0;
        for (int i = 0; i < 5; i++) sum += B[i] * image[clamp(y0 + y) * side + clamp(x0 + x + i)];
        rows[y][x] = sum;
    }
    __syncthreads();
#pragma unroll
    for (int first = 0; first < TILE; first += 8) {
        int y = first + threadIdx.y;
        float sum = 0;
        for (int j = 0; j < 5; j++) sum += B[j] * rows[y + j][x];
        if (x0 + x < side && y0 + y < side) out[(y0 + y) * side + x0 + x] = sum;
    }
}

// The twin of crates/outrigger/examples/histogram/kernel.rs, with 256 threads.
extern "C" __global__ __launch_bounds__(256) void histogram(int n, const unsigned char *__restrict__ bytes, unsigned *totals) {
    constexpr int TILE = 1 << 14;
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    int start = blockIdx.x * TILE, end = min(start + TILE, n);
    for (int i = start + threadIdx.x; i < end; i += 256) atomicAdd(&bins[bytes[i]], 1);
    __syncthreads();
    atomicAdd(&totals[threadIdx.x], bins[threadIdx.x]);
}

extern "C" __global__ void empty() {}

// Tensor cores through nvcc's `wmma`, in each type, shape and layout, and through `mma` as libraries write it.

#include <cuda_bf16.h>
#include <mma.h>

#include "cases.h"

using namespace nvcuda;
using Row = wmma::row_major;
using Column = wmma::col_major;

// Every matrix has this pitch, so no shape is dense.
constexpr int PITCH = 48;

template <class Layout> int at(int row, int column) { return std::is_same_v<Layout, Row> ? row * PITCH + column : column * PITCH + row; }

template <int M, int N, int K, class Factor, class T, class Sum, class LayoutA, class LayoutB>
__global__ void product(const T *a, const T *b, Sum *c, wmma::layout_t layout) {
    wmma::fragment<wmma::matrix_a, M, N, K, Factor, LayoutA> of_a;
    wmma::fragment<wmma::matrix_b, M, N, K, Factor, LayoutB> of_b;
    wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
    wmma::load_matrix_sync(of_a, a, PITCH);
    wmma::load_matrix_sync(of_b, b, PITCH);
    wmma::load_matrix_sync(sum, c, PITCH, layout);
    wmma::mma_sync(sum, of_a, of_b, sum);
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] += sum.x[i];
    wmma::store_matrix_sync(c, sum, PITCH, layout);
}

template <class T> std::vector<T> numbers(int seed, int least) {
    std::vector<T> items;
    for (int i = 0; i < PITCH * PITCH; i++) items.push_back(T(float((i * i + seed * i) / 3 % 7 + least)));
    return items;
}

template <int M, int N, int K, class Factor, class T, class Sum, class LayoutA, class LayoutB> void check() {
    auto a = numbers<T>(5, std::is_unsigned_v<T> ? 200 : -3), b = numbers<T>(11, std::is_unsigned_v<T> ? 0 : -3);
    auto c = numbers<Sum>(17, 0);
    Sum *device = upload(c);
    wmma::layout_t layout = std::is_same_v<LayoutA, Row> ? wmma::mem_row_major : wmma::mem_col_major;
    product<M, N, K, Factor, T, Sum, LayoutA, LayoutB><<<1, 32>>>(upload(a), upload(b), device, layout);
    auto got = download(device, c.size());
    for (int row = 0; row < PITCH; row++)
        for (int column = 0; column < PITCH; column++) {
            float sum = c[at<LayoutA>(row, column)];
            for (int k = 0; k < K; k++) sum += float(a[at<LayoutA>(row, k)]) * float(b[at<LayoutB>(k, column)]);
            CHECK(float(got[at<LayoutA>(row, column)]) == (row < M && column < N ? 2 * sum : float(c[at<LayoutA>(row, column)])));
        }
}

template <int M, int N, int K, class T, class Sum, class Factor = T> void both_layouts() {
    check<M, N, K, Factor, T, Sum, Row, Column>();
    check<M, N, K, Factor, T, Sum, Column, Row>();
}

template <class T, class Sum> void all_shapes() {
    both_layouts<16, 16, 16, T, Sum>();
    both_layouts<32, 8, 16, T, Sum>();
    both_layouts<8, 32, 16, T, Sum>();
}

CASE(fragments) {
    all_shapes<half, float>();
    all_shapes<half, half>();
    all_shapes<__nv_bfloat16, float>();
    all_shapes<signed char, int>();
    all_shapes<unsigned char, int>();
    both_layouts<16, 16, 8, float, float, wmma::precision::tf32>();
    both_layouts<8, 8, 4, double, double>();
}

// C is A times B, of 16 x 16 halves by rows. Its halves then go out by rows, and by columns in two ways.
__global__ void tile(const half *a, const half *b, half *out, int rows) {
    __shared__ __align__(16) half of_a[256], of_b[256], results[3][256];
    int lane = threadIdx.x % 32;
    for (int i = threadIdx.x; i < 256; i += blockDim.x) {
        if (i < 16 * rows) of_a[i] = a[i]; // @unsynchronised
        of_b[i] = b[i];
    }
    if (blockDim.x == 32) __syncwarp();
    if (threadIdx.x >= 32) return;
    auto row = [&](half *matrix) { return (unsigned)__cvta_generic_to_shared(matrix + lane % 16 * 16 + lane / 16 * 8); };
    unsigned x[4], y[4], z[4] = {}, t[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(row(of_a)) : "memory"); // @unsynchronised @unwritten
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(y[0]), "=r"(y[1]), "=r"(y[2]), "=r"(y[3]) : "r"(row(of_b)) : "memory");
    for (int n = 0; n < 4; n += 2)
        asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
            : "+r"(z[n]), "+r"(z[n + 1]) : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[n]), "r"(y[n + 1]));
    for (int i = 0; i < 4; i++) asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(t[i]) : "r"(z[i]));
#define STORE(how, to, r0, r1, r2, r3) \
    asm volatile("stmatrix.sync.aligned.m8n8.x4" how ".shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(row(to)), "r"(r0), "r"(r1), "r"(r2), "r"(r3) : "memory")
    STORE("", results[0], z[0], z[1], z[2], z[3]);
    STORE(".trans", results[1], z[0], z[2], z[1], z[3]);
    STORE("", results[2], t[0], t[2], t[1], t[3]);
    __syncwarp();
    for (int i = lane; i < 768; i += 32) out[i] = results[i / 256][i % 256];
}

static void check_tile(int threads, int rows) {
    auto a = numbers<half>(5, -3), b = numbers<half>(11, -3);
    half *out = upload(std::vector<half>(768));
    tile<<<1, threads>>>(upload(a), upload(b), out, rows);
    auto got = download(out, 768);
    for (int i = 0; i < 16; i++)
        for (int j = 0; j < 16; j++) {
            float sum = 0;
            for (int k = 0; k < 16; k++) sum += float(a[16 * i + k]) * float(b[16 * k + j]);
            CHECK(float(got[16 * i + j]) == sum && float(got[256 + 16 * j + i]) == sum && float(got[512 + 16 * j + i]) == sum);
        }
}

CASE(unsynchronised) { check_tile(planted ? 64 : 32, 16); }
CASE(unwritten) { check_tile(32, planted ? 15 : 16); }

static void square(int threads, int offset) {
    half *a = upload(numbers<half>(5, 0));
    product<16, 16, 16, half, half, float, Row, Column><<<1, threads>>>(a + offset, a, upload(numbers<float>(1, 0)), wmma::mem_row_major);
    OK(cudaDeviceSynchronize());
}

CASE(half_a_warp) { square(planted ? 16 : 32, 0); }
CASE(misaligned) { square(32, planted ? 2 : 16); }

// The twins of ../src/bin/counts, at sizes that suit the simulator. `twins --runs N NAME` sets a case up, runs it N
// times and prints its checksum.
#include <vector>

#define MANDELBROT_SIDE 256
#define BLUR_SIDE 1024
#define NBODY_COUNT 1024
#define MATMUL_SIDE 256
#include "kernels.cu"
#include "primitives.cu"
#include "protocol.h"
#include "rows.cu"

static std::string name;
static int runs;

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::cerr << "CUDA: " << cudaGetErrorString(status) << std::endl;
    std::exit(1);
}

template <class T = float> T *allocate(size_t length) {
    T *items;
    check(cudaMalloc(&items, length * sizeof(T)));
    check(cudaMemset(items, 0, length * sizeof(T)));
    return items;
}

template <class T = float> T *upload(size_t length, uint32_t seed, float low, float span, float scale = 1) {
    const float *numbers = input(length, seed, low, span);
    std::vector<T> host(length);
    for (size_t i = 0; i < length; i++) host[i] = T(scale * numbers[i]);
    T *items = allocate<T>(length);
    check(cudaMemcpy(items, host.data(), length * sizeof(T), cudaMemcpyHostToDevice));
    return items;
}

// `launch` writes so many items at `out`.
template <class T = float, class F> void count(size_t length, F launch, T *out = nullptr) {
    if (!out) out = allocate<T>(length);
    for (int run = 0; run < runs; run++) launch(out), check(cudaGetLastError());
    std::vector<T> host(length);
    check(cudaMemcpy(host.data(), out, length * sizeof(T), cudaMemcpyDeviceToHost));
    std::vector<float> output(host.begin(), host.end());
    std::cout.precision(12);
    std::cout << checksum(name, output.data(), length) << std::endl;
}

template <class Half, class Pair> void count_halves(int rows, int n) {
    auto *w = (uint2 *)upload<Half>(rows * n, 21, -1, 2);
    auto *x = (float4 *)upload(n, 22, -1, 2);
    count(rows, [&](float *out) { rows_of_halves<Pair><<<rows / 4, 128>>>(rows, n, w, x, out); });
}

int main(int argc, char **argv) {
    if (argc != 4) return std::cerr << "run benchmarks/counts.sh" << std::endl, 2;
    runs = std::atoi(argv[2]), name = argv[3];
    const dim3 tile(32, 8);
    const int ROWS = 512, COLUMNS = 2048;
    auto grid = [&](int side) { return dim3(side / tile.x, side / tile.y); };
    if (Primitive::is_named(name)) {
        Primitive primitive(name, 1 << (name == "reduce" ? 22 : 20));
        for (int run = 0; run < runs; run++) primitive.run();
        std::cout.precision(12);
        std::cout << primitive.checksum() << std::endl;
    } else if (name == "saxpy") {
        const int n = 1 << 18;
        float *x = upload(n, 1, 0, 1), *y = upload(n, 2, 0, 1);
        count(n, [&](float *out) { saxpy_wide<<<n / 1024, 256>>>(n, (float4 *)x, (float4 *)y, (float4 *)out); });
    } else if (name == "mandelbrot") {
        const int n = MANDELBROT_SIDE;
        count(n * n, [&](float *out) { mandelbrot<<<grid(n), tile>>>(out); });
    } else if (name == "black_scholes") {
        const int n = 1 << 18;
        float *s = upload(n, 3, 16, 32), *k = upload(n, 4, 16, 32), *t = upload(n, 5, 0.25f, 4);
        count(2 * n, [&](float *out) { black_scholes<<<n / 256, 256>>>(n, s, k, t, out, out + n); });
    } else if (name == "blur") {
        const int n = BLUR_SIDE;
        float *image = upload(n * n, 6, 0, 1);
        count(n * n, [&](float *out) { blur<<<grid(n), tile>>>(image, out); });
    } else if (name == "nbody") {
        const int n = NBODY_COUNT;
        float *x = upload(n, 7, -1, 2), *y = upload(n, 8, -1, 2), *z = upload(n, 9, -1, 2), *m = upload(n, 10, 0.5f, 1);
        count(3 * n, [&](float *out) { nbody<<<n / 64, 64>>>(x, y, z, m, out); });
    } else if (name == "matmul") {
        const int n = MATMUL_SIDE;
        float *a = upload(n * n, 11, -1, 2), *b = upload(n * n, 12, -1, 2);
        count(n * n, [&](float *out) { matmul_of_any_size<<<grid(n), tile>>>(n, a, b, out); });
    } else if (name == "tiled_matmul") {
        const int n = 256;
        float *a = upload(n * n, 11, -1, 2), *b = upload(n * n, 12, -1, 2);
        count(n * n, [&](float *out) { tiled_matmul<<<dim3(n / 64, n / 64), 256>>>(n, a, b, out); });
    } else if (name == "tiled_blur") {
        const int n = 1024;
        float *image = upload(n * n, 6, 0, 1);
        count(n * n, [&](float *out) { tiled_blur<<<dim3(n / 32, n / 32), tile>>>(n, image, out); });
    } else if (name == "histogram") {
        const int n = 1 << 20;
        auto *bytes = upload<unsigned char>(n, 13, 0, 256);
        count<unsigned>(256, [&](unsigned *out) { histogram<<<n / (1 << 14), 256>>>(n, bytes, out); });
    } else if (name == "rows_f32" || name == "rows_f32_short" || name == "rows_f32_exact") {
        const int n = name == "rows_f32_short" ? 576 : COLUMNS;
        auto *w = (float4 *)upload(ROWS * n, 21, -1, 2), *x = (float4 *)upload(n, 22, -1, 2);
        count(ROWS, [&](float *out) {
            if (name == "rows_f32_exact") rows_f32_exact<<<ROWS / 128, 128>>>(n, w, x, out);
            else rows_f32<<<ROWS / 4, 128>>>(ROWS, n, w, x, out);
        });
    } else if (name == "rows_f32_odd") {
        const int n = 2047;
        float *w = upload(ROWS * n, 21, -1, 2), *x = upload(n, 22, -1, 2);
        count(ROWS, [&](float *out) { rows_f32_odd<<<ROWS / 4, 128>>>(ROWS, n, w, x, out); });
    } else if (name == "rows_f16") {
        count_halves<__half, __half2>(ROWS, COLUMNS);
    } else if (name == "rows_bf16") {
        count_halves<__nv_bfloat16, __nv_bfloat162>(ROWS, COLUMNS);
    } else if (name == "rows_i8") {
        const int n = 2 * COLUMNS;
        auto *w = (int4 *)upload<signed char>(ROWS * n, 21, -1, 2, 127), *x = (int4 *)upload<signed char>(n, 22, -1, 2, 127);
        count<int>(ROWS, [&](int *out) { rows_i8<<<ROWS / 4, 128>>>(ROWS, n, w, x, out); });
    } else if (name == "rows_q8") {
        const int n = COLUMNS;
        auto *quants = (char4 *)upload<signed char>(ROWS * n, 21, -1, 2, 127);
        float *scales = upload(ROWS * n / 32, 23, 0, 1);
        auto *x = (float4 *)upload(n, 22, -1, 2);
        count(ROWS, [&](float *out) { rows_q8<<<ROWS / 4, 128>>>(ROWS, n, quants, scales, x, out); });
    } else if (name == "rows_norm") {
        const int n = COLUMNS;
        auto *gains = (float4 *)upload(n, 22, -1, 2);
        auto launch = [&](float *out) { rows_norm<<<ROWS / 4, 128>>>(ROWS, n, gains, (float4 *)out); };
        count(ROWS * n, launch, upload(ROWS * n, 21, -1, 2));
    } else {
        std::cerr << "unknown workload " << name << std::endl;
        return 2;
    }
}

// Runs kernels.ispc on OpenMP threads.
#include "kernels.h"
#include "protocol.h"

// `items` is a multiple of `chunk`.
template <class F> void spread(const std::string &name, size_t length, int items, int chunk, F kernel) {
    float *out = array(length);
    serve(name, out, length, [&] {
#pragma omp parallel for schedule(dynamic)
        for (int lo = 0; lo < items; lo += chunk) kernel(lo, lo + chunk, out);
    });
}

int main(int argc, char **argv) {
    std::string name = argv[argc - 1];
    if (name == "saxpy") {
        const int n = 1 << 25;
        float *x = input(n, 1, 0, 1), *y = input(n, 2, 0, 1);
        spread(name, n, n, 1 << 18, [&](int lo, int hi, float *o) { ispc::saxpy(lo, hi, x, y, o); });
    } else if (name == "mandelbrot") {
        spread(name, 2048 * 2048, 2048, 8, ispc::mandelbrot);
    } else if (name == "black_scholes") {
        const int n = 1 << 23;
        float *s = input(n, 3, 16, 32), *k = input(n, 4, 16, 32), *t = input(n, 5, 0.25f, 4);
        spread(name, 2 * n, n, 1 << 16, [&](int lo, int hi, float *o) { ispc::black_scholes(lo, hi, s, k, t, o, o + n); });
    } else if (name == "blur" || name == "blur_naive") {
        float *image = input(4096 * 4096, 6, 0, 1);
        auto kernel = name == "blur" ? ispc::blur : ispc::blur_naive;
        spread(name, 4096 * 4096, 4096, 64, [&](int lo, int hi, float *o) { kernel(lo, hi, image, o); });
    } else if (name == "nbody") {
        const int n = 8192;
        float *x = input(n, 7, -1, 2), *y = input(n, 8, -1, 2), *z = input(n, 9, -1, 2), *m = input(n, 10, 0.5f, 1);
        spread(name, 3 * n, n, 64, [&](int lo, int hi, float *o) { ispc::nbody(lo, hi, x, y, z, m, o); });
    } else if (name == "matmul") {
        const int n = 1024;
        float *a = input(n * n, 11, -1, 2), *b = input(n * n, 12, -1, 2);
        spread(name, n * n, n, 8, [&](int lo, int hi, float *o) { ispc::matmul(lo, hi, a, b, o); });
    } else {
        std::cerr << "unknown workload " << name << "\n";
        return 2;
    }
}

// The contestant in CUDA C++ and CUB. Like Outrigger's, each run is timed from the launch to the end of the wait.
#include <cub/cub.cuh>
#include <functional>
#include <vector>

#include "kernels.cu"
#include "protocol.h"

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::cerr << "CUDA: " << cudaGetErrorString(status) << std::endl;
    std::exit(1);
}

template <class T> T *allocate(size_t length) {
    T *items;
    check(cudaMalloc(&items, length * sizeof(T)));
    check(cudaMemset(items, 0, length * sizeof(T)));
    return items;
}

template <class T = float> T *upload(size_t length, uint32_t seed, float low, float span) {
    const float *numbers = input(length, seed, low, span);
    std::vector<T> host(numbers, numbers + length);
    T *items = allocate<T>(length);
    check(cudaMemcpy(items, host.data(), length * sizeof(T), cudaMemcpyHostToDevice));
    return items;
}

// Only the first run copies its output back, for the checksum.
template <class T = float, class F> void bench(const std::string &name, size_t length, F launch, T *out = nullptr) {
    if (!out) out = allocate<T>(length);
    std::vector<float> output(length);
    bool is_first = true;
    serve(name, output.data(), length, [&] {
        launch(out);
        check(cudaGetLastError());
        check(cudaStreamSynchronize(0));
        if (!is_first) return;
        std::vector<T> host(length);
        check(cudaMemcpy(host.data(), out, length * sizeof(T), cudaMemcpyDeviceToHost));
        std::copy(host.begin(), host.end(), output.begin());
        is_first = false;
    });
}

// Gives one of CUB's primitives the scratch memory that it asks for.
template <class F> auto with_scratch(F primitive) {
    size_t bytes = 0;
    check(primitive(nullptr, bytes));
    void *scratch = allocate<char>(bytes);
    return [=](auto *) mutable { check(primitive(scratch, bytes)); };
}

int main(int argc, char **argv) {
    const std::string name = argv[argc - 1];
    const dim3 tile(32, 8);
    const int LONG = 1 << 26;
    auto grid = [&](int side) { return dim3(side / tile.x, side / tile.y); };
    if (name == "saxpy") {
        const int n = 1 << 25;
        float *x = upload(n, 1, 0, 1), *y = upload(n, 2, 0, 1);
        bench(name, n, [&](float *out) { saxpy<<<n / 256, 256>>>(n, x, y, out); });
    } else if (name == "mandelbrot") {
        bench(name, 2048 * 2048, [&](float *out) { mandelbrot<<<grid(2048), tile>>>(out); });
    } else if (name == "black_scholes") {
        const int n = 1 << 23;
        float *s = upload(n, 3, 16, 32), *k = upload(n, 4, 16, 32), *t = upload(n, 5, 0.25f, 4);
        bench(name, 2 * n, [&](float *out) { black_scholes<<<n / 256, 256>>>(n, s, k, t, out, out + n); });
    } else if (name == "blur") {
        float *image = upload(4096 * 4096, 6, 0, 1);
        bench(name, 4096 * 4096, [&](float *out) { blur<<<grid(4096), tile>>>(image, out); });
    } else if (name == "nbody") {
        const int n = 8192; // Small blocks reach more multiprocessors.
        float *x = upload(n, 7, -1, 2), *y = upload(n, 8, -1, 2), *z = upload(n, 9, -1, 2), *m = upload(n, 10, 0.5f, 1);
        bench(name, 3 * n, [&](float *out) { nbody<<<n / 64, 64>>>(x, y, z, m, out); });
    } else if (name == "matmul") {
        float *a = upload(1024 * 1024, 11, -1, 2), *b = upload(1024 * 1024, 12, -1, 2);
        bench(name, 1024 * 1024, [&](float *out) { matmul<<<grid(1024), tile>>>(a, b, out); });
    } else if (name == "tiled_matmul") {
        const int n = 2048;
        float *a = upload(n * n, 11, -1, 2), *b = upload(n * n, 12, -1, 2);
        bench(name, n * n, [&](float *out) { tiled_matmul<<<dim3(n / 64, n / 64), 256>>>(n, a, b, out); });
    } else if (name == "tiled_blur") {
        const int n = 4096;
        float *image = upload(n * n, 6, 0, 1);
        bench(name, n * n, [&](float *out) { tiled_blur<<<dim3(n / 32, n / 32), tile>>>(n, image, out); });
    } else if (name == "histogram") {
        auto *bytes = upload<unsigned char>(LONG, 13, 0, 256);
        bench<unsigned>(name, 256, [&](unsigned *out) { histogram<<<LONG / (1 << 14), 256>>>(LONG, bytes, out); });
    } else if (name == "reduce") {
        float *items = upload(LONG, 14, 0, 1), *sum = allocate<float>(1), total;
        auto reduce = with_scratch([=](void *scratch, size_t &bytes) { return cub::DeviceReduce::Sum(scratch, bytes, items, sum, LONG); });
        auto fetch = [&](float *out) { reduce(out), check(cudaMemcpy(&total, out, sizeof total, cudaMemcpyDeviceToHost)); };
        bench(name, 1, fetch, sum);
    } else if (name == "scan") {
        auto *items = upload<unsigned>(LONG, 15, 0, 16);
        auto scan = [=](void *scratch, size_t &bytes) { return cub::DeviceScan::InclusiveSum(scratch, bytes, items, items, LONG); };
        bench(name, LONG, with_scratch(scan), items);
    } else if (name == "sort") {
        const int n = 1 << 24;
        auto *keys = upload<unsigned>(n, 16, 0, 4294967296.0f), *sorted = allocate<unsigned>(n);
        auto sort = [=](void *scratch, size_t &bytes) { return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, n); };
        bench(name, n, with_scratch(sort), sorted);
    } else if (name == "copy") {
        float *items = upload(LONG, 14, 0, 1);
        bench(name, LONG, [&](float *out) { check(cudaMemcpyAsync(out, items, LONG * sizeof(float), cudaMemcpyDeviceToDevice)); });
    } else if (name == "empty") {
        bench(name, 1, [](float *) { empty<<<1, 1>>>(); });
    } else {
        std::cerr << "unknown workload " << name << std::endl;
        return 2;
    }
}

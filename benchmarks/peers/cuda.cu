// The contestant in CUDA C++, CUB and cuBLAS. Like Outrigger's, each run is timed from the launch to the end of the wait.
#include <cuda_bf16.h>
#include <dlfcn.h>

#include <vector>

#include "kernels.cu"
#include "primitives.cu"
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

__global__ void relax(int n, const float *from, float *to) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = 0.5f * (from[i] + from[(i + 1) & (n - 1)]);
}

// cuBLAS is too large for the bundle, so it is looked for on the machine.
static void product_by_cublas(const std::string &name, int n) {
    void *library = nullptr, *handle = nullptr;
    for (const char *file : {"libcublas.so.13", "libcublas.so.12", "/usr/local/cuda/lib64/libcublas.so"})
        if (!library) library = dlopen(file, RTLD_NOW);
    if (!library) std::cerr << "cuBLAS is not installed; put its folder in LD_LIBRARY_PATH" << std::endl, std::exit(1);
    auto succeed = [](int status) {
        if (status != 0) std::cerr << "cuBLAS failed with " << status << std::endl, std::exit(1);
    };
    using Gemm = int(void *, int, int, int, int, int, const void *, const void *, cudaDataType, int, const void *, cudaDataType, int,
                     const void *, void *, cudaDataType, int, int, int);
    enum { AS_IT_IS = 0, COMPUTE_32F = 68, ANY_ALGORITHM = -1 };
    auto *gemm = (Gemm *)dlsym(library, "cublasGemmEx");
    succeed(((int (*)(void **))dlsym(library, "cublasCreate_v2"))(&handle));
    auto *a = upload<__nv_bfloat16>(size_t(n) * n, 11, -1, 2), *b = upload<__nv_bfloat16>(size_t(n) * n, 12, -1, 2);
    const float one = 1, zero = 0;
    // Its matrices go by columns, so the factors change places.
    bench(name, size_t(n) * n, [&](float *out) {
        succeed(gemm(handle, AS_IT_IS, AS_IT_IS, n, n, n, &one, b, CUDA_R_16BF, n, a, CUDA_R_16BF, n, &zero, out, CUDA_R_32F, n, COMPUTE_32F,
                     ANY_ALGORITHM));
    });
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
    } else if (Primitive::is_named(name)) {
        Primitive primitive(name, name == "sort" ? 1 << 24 : LONG);
        primitive.run();
        serve(primitive.checksum(), [&] { primitive.run(); });
    } else if (name == "batch") {
        const int n = 1 << 16;
        float *other = allocate<float>(n);
        auto steps = [&](float *items) {
            for (int pair = 0; pair < 50; pair++) relax<<<n / 256, 256>>>(n, items, other), relax<<<n / 256, 256>>>(n, other, items);
        };
        bench(name, n, steps, upload(n, 17, 0, 1));
    } else if (name == "bf16_matmul") {
        product_by_cublas(name, 8192);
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

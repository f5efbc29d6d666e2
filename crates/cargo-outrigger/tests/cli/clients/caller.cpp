// Launches the kernels that the example `abi` exports, through their headers. `all.h` includes them, and lists the
// twins as KERNELS(X). With an argument, it makes a kernel panic.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <utility>

#include "all.h"

#define TRY(call) if (CUresult error = (call)) printf("%s: %d\n", #call, error), exit(3)

template <class T> T sample(int parameter) {
    unsigned char bytes[sizeof(T)];
    for (size_t i = 0; i < sizeof(T); i++) bytes[i] = std::is_same_v<T, bool> ? 1 : 0x81 + 8 * parameter + i;
    T value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

template <class... T> using Launch = CUresult (*)(CUfunction, const unsigned *, const unsigned *, CUstream, T...);

template <class... T, size_t... I> CUresult pass(CUfunction kernel, Launch<T...> launch, std::index_sequence<I...>) {
    const unsigned one[3] = {1, 1, 1};
    return launch(kernel, one, one, nullptr, sample<T>(I)...);
}

template <class... T> CUresult pass_samples(CUfunction kernel, Launch<T...> launch) {
    CUresult result = pass(kernel, launch, std::index_sequence_for<T...>());
    return result ? result : cuCtxSynchronize();
}

int main(int argc, char **) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    TRY(cuInit(0));
    TRY(cuDevicePrimaryCtxRetain(&context, 0));
    TRY(cuCtxSetCurrent(context));
    int count = 0;
#define X(name) TRY(name##_load(&module, &kernel)); TRY(pass_samples(kernel, name##_launch)); count++;
    KERNELS(X)

    float *x;
    double *out;
    TRY(cuMemAllocHost((void **)&x, 8 * sizeof *x));
    TRY(cuMemAllocHost((void **)&out, 8 * sizeof *out));
    for (int i = 0; i < 8; i++) x[i] = i;
    Line line;
    line.flip = true, line.slope = 0.5, line.offset._0 = 3, line.offset._1 = 0.25;
    const unsigned grid[3] = {2, 2, 1}, block[3] = {2, 1, 1};
    TRY(transform_load(&module, &kernel));
    TRY(transform_launch(kernel, grid, block, nullptr, line, {x, argc > 1 ? 7u : 8u}, out));
    TRY(cuCtxSynchronize());
    printf("%d kernels; %g %g %g\n", count, out[0], out[3], out[7]);
}

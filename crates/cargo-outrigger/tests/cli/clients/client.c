// An ordinary driver-API program. Usage: client MODULE right|race|lacking|sparse
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define N 1024
#define TRY(call) if (call) printf("failed: %s\n", #call), exit(3)

static CUmodule module;

static void launch(const char *name, int blocks, int shared, CUstream stream, void **arguments) {
    CUfunction function;
    TRY(cuModuleGetFunction(&function, module, name));
    TRY(cuLaunchKernel(function, blocks, 1, 1, 256, 1, 1, shared, stream, arguments, NULL));
}

static void right(void) {
    CUstream stream;
    CUevent start, end;
    CUdeviceptr x, y, total, scale;
    CUfunction greet;
    float *pinned, rows[N / 8][10], three = 3, milliseconds;
    int n = N - 1;
    TRY(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    TRY(cuEventCreate(&start, 0) || cuEventCreate(&end, 0));
    TRY(cuMemAllocHost((void **)&pinned, N * sizeof(float)));
    TRY(cuMemAllocAsync(&x, N * sizeof(float), stream));
    TRY(cuMemAlloc(&y, N * sizeof(float)));
    TRY(cuMemAllocManaged(&total, sizeof(float), CU_MEM_ATTACH_GLOBAL));
    TRY(cuModuleGetGlobal(&scale, NULL, module, "scale") || cuMemcpyHtoD(scale, &three, sizeof three));
    for (int i = 0; i < N; i++) pinned[i] = i;
    *(float *)total = 0;

    TRY(cuEventRecord(start, stream));
    TRY(cuMemcpyHtoDAsync(x, pinned, N * sizeof(float), stream));
    TRY(cuMemsetD32Async(y, 0x3f800000, N, stream));
    launch("saxpy", N / 256, 0, stream, (void *[]){&n, &x, &y});
    launch("sum", N / 256, 256 * sizeof(float), stream, (void *[]){&y, &total});
    TRY(cuMemFreeAsync(x, stream));
    TRY(cuEventRecord(end, stream) || cuEventSynchronize(end) || cuEventElapsedTime(&milliseconds, start, end));
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = y, .srcPitch = 32,
                          .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = rows, .dstPitch = sizeof rows[0],
                          .dstXInBytes = 4, .WidthInBytes = 32, .Height = N / 8};
    TRY(cuMemcpy2D(&copy));
    printf("%g %g %g %.0f\n", rows[0][2], rows[127][7], rows[127][8], *(float *)total);

    TRY(cuModuleGetFunction(&greet, module, "greet"));
    TRY(cuLaunchKernel(greet, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&total}, NULL) || cuCtxSynchronize());
    TRY(cuMemFree(y) || cuMemFree(total) || cuMemFreeHost(pinned) || cuStreamDestroy(stream));
}

// Touches a few pages of 8 GiB, and prints how many MiB the process took.
static void sparse(void) {
    CUdeviceptr all;
    struct rusage usage;
    int n = N;
    TRY(cuMemAlloc(&all, 8ull << 30));
    for (CUdeviceptr x = all; x < all + (8ull << 30); x += 1 << 28) {
        TRY(cuMemsetD32(x, 0, N));
        launch("saxpy", N / 256, 0, NULL, (void *[]){&n, &x, &x});
    }
    TRY(cuCtxSynchronize() || getrusage(RUSAGE_SELF, &usage));
    printf("%ld\n", usage.ru_maxrss / 1024);
}

int main(int argc, char **argv) {
    CUcontext context;
    CUdeviceptr cell;
    CUtexObject texture = 0;
    TRY(argc != 3 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    TRY(cuModuleLoad(&module, argv[1]));
    if (!strcmp(argv[2], "right")) right();
    if (!strcmp(argv[2], "sparse")) sparse();
    if (!strcmp(argv[2], "lacking")) TRY(cuTexObjectDestroy(texture));
    if (!strcmp(argv[2], "race")) {
        // It neither waits for the kernel nor looks for errors.
        TRY(cuMemAlloc(&cell, sizeof(int)));
        launch("last_writer", 1, 0, NULL, (void *[]){&cell});
    }
}

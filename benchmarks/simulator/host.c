// Usage: host FILE KERNEL SIDE. Prints the seconds that one launch took, its checksum, and the peak memory in MiB.
// With -DOPENCL the file is OpenCL C, and otherwise PTX.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#define TRY(call) if (call) fprintf(stderr, "failed: %s\n", #call), exit(1)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

#ifdef OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static double run(const char *text, const char *name, int side, float *in, float *out) {
    size_t count = (size_t)side * side, block = 256;
    cl_platform_id platform;
    cl_device_id device;
    TRY(clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    TRY(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    cl_mem from = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * count, in, NULL);
    cl_mem to = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * count, out, NULL);
    TRY(clSetKernelArg(kernel, 0, sizeof from, &from) || clSetKernelArg(kernel, 1, sizeof to, &to));
    TRY(clSetKernelArg(kernel, 2, sizeof side, &side));
    double start = now();
    TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, &block, 0, NULL, NULL) || clFinish(queue));
    double seconds = now() - start;
    TRY(clEnqueueReadBuffer(queue, to, CL_TRUE, 0, 4 * count, out, 0, NULL, NULL));
    return seconds;
}
#else
#include <cuda.h>

static double run(const char *text, const char *name, int side, float *in, float *out) {
    size_t count = (size_t)side * side;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr from, to;
    TRY(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    TRY(cuModuleLoadData(&module, text) || cuModuleGetFunction(&kernel, module, name));
    // Only the start of each allocation is used, to show that the rest costs nothing.
    TRY(cuMemAlloc(&from, 4ull << 30) || cuMemcpyHtoD(from, in, 4 * count));
    TRY(cuMemAlloc(&to, 4ull << 30) || cuMemcpyHtoD(to, out, 4 * count));
    double start = now();
    TRY(cuLaunchKernel(kernel, count / 256, 1, 1, 256, 1, 1, 0, NULL, (void *[]){&from, &to, &side}, NULL));
    TRY(cuCtxSynchronize());
    double seconds = now() - start;
    TRY(cuMemcpyDtoH(out, to, 4 * count));
    return seconds;
}
#endif

int main(int argc, char **argv) {
    static char text[1 << 20];
    FILE *file = argc == 4 ? fopen(argv[1], "r") : NULL;
    TRY(!file || !fread(text, 1, sizeof text - 1, file));
    int side = atoi(argv[3]);
    float *in = calloc(side * side, 4), *out = calloc(side * side, 4);
    for (int i = 0; i < side * side; i++) in[i] = (i * 2654435761u >> 8) / 16777216.0f;
    double seconds = run(text, argv[2], side, in, out), sum = 0;
    for (int i = 0; i < side * side; i++) sum += out[i];
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %f %ld\n", seconds, sum, usage.ru_maxrss / 1024);
}

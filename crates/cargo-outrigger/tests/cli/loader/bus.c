// A stand-in for NVIDIA's driver whose kernels do nothing at once, and whose copies take NANOSECONDS_PER_BYTE.
// Preloaded, it also is the program's clock: the processor's time and that of the copies. So a busy machine changes nothing.
// With TRACE set, it names each launch, copy and wait on standard error.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double copying;

int clock_gettime(clockid_t clock, struct timespec *now) {
    syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, now);
    int64_t nanoseconds = now->tv_nsec + (int64_t)copying;
    now->tv_sec += nanoseconds / 1000000000;
    now->tv_nsec = nanoseconds % 1000000000;
    return 0;
}

static int copy(void *to, const void *from, size_t bytes) {
    copying += bytes * atof(getenv("NANOSECONDS_PER_BYTE"));
    memcpy(to, from, bytes);
    return 0;
}

static int trace(const char *call) {
    if (getenv("TRACE")) fprintf(stderr, "%s\n", call);
    return 0;
}

int cuLaunchKernel(void) { return trace("launch"); }
int cuStreamSynchronize(void) { return trace("wait"); }
int cuEventSynchronize(void) { return trace("wait"); }
int cuStreamWaitEvent(void) { return trace("overlap"); }
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes) { return trace("upload"), copy(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes) { return copy(to, from, bytes); }
int cuMemAlloc_v2(void **address, size_t bytes) { return posix_memalign(address, 512, bytes) || !memset(*address, 0, bytes); }
int cuMemHostAlloc(void **address, size_t bytes) { return !(*address = calloc(bytes, 1)); }
int cuMemHostGetDevicePointer_v2(void **device, void *host) { return *device = host, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceTotalMem_v2(size_t *bytes) { return *bytes = 1 << 30, 0; }
int cuFuncGetAttribute(int *value, int which) { return *value = which == 0 ? 1024 : 0, 0; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) { return *blocks = 2, 0; }

int cuDeviceGetAttribute(int *value, int which) {
    enum { WARP_SIZE = 10, MAJOR = 75, MINOR = 76 };
    *value = which == WARP_SIZE ? 32 : which == MAJOR ? 9 : which == MINOR ? 0 : 65535;
    return 0;
}

#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuInit) SUCCEEDS(cuGetErrorName) SUCCEEDS(cuGetErrorString) SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDeviceGetName)
SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuCtxGetLimit) SUCCEEDS(cuCtxSetLimit) SUCCEEDS(cuStreamCreate)
SUCCEEDS(cuEventCreate) SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuModuleLoadDataEx) SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuModuleGetGlobal_v2) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuMemFree_v2)

// A stand-in for AMD's runtime, built against its real header. It has two cards of the chip in CHIP, whose memory is
// the host's. It runs no code, but tells standard error what it is given, and lets `_start` return its first argument.
// A loop's launch fails with the status in STATUS. If that is 0, an item panics on a card whose bus has no atomics.

#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local int current;

// The latest allocations of a fault record's size.
enum { RECORD = 40 };
static void *record_on_host, *record_on_card;

hipError_t hipMalloc(void **address, size_t size) {
    *address = aligned_alloc(256, (size + 255) & -256);
    if (size == RECORD) record_on_card = *address;
    return hipSuccess;
}

static hipError_t run_loop(void **arguments) {
    const char *status = getenv("STATUS");
    if (!status || atoi(status) != 0) return status ? atoi(status) : hipErrorLaunchFailure;
    for (;; arguments++) {
        void *word = *(void **)*arguments;
        if (word == record_on_host) return hipSuccess;
        if (word && word == record_on_card) return *(unsigned *)word = 1, hipSuccess;
    }
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    switch (attribute) {
    case hipDeviceAttributeMaxGridDimX:
    case hipDeviceAttributeMaxGridDimY:
    case hipDeviceAttributeMaxGridDimZ: return *value = 0x7fffffff, hipSuccess;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return *value = 65536, hipSuccess;
    case hipDeviceAttributeWarpSize: return *value = 64, hipSuccess;
    case hipDeviceAttributeMultiprocessorCount: return *value = 104, hipSuccess;
    case hipDeviceAttributeComputeCapabilityMajor: return *value = 9, hipSuccess;
    case hipDeviceAttributeComputeCapabilityMinor: return *value = 0, hipSuccess;
    // hipDeviceAttributeWallClockRate, which is newer than this header.
    case hipDeviceAttributeFineGrainSupport + 1: return *value = 25000, hipSuccess;
    default: return hipErrorInvalidValue;
    }
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    strcpy(properties->name, "A gfx card");
    strcpy(properties->gcnArchName, getenv("CHIP"));
    return hipSuccess;
}

hipError_t hipHostMalloc(void **address, size_t size, unsigned flags) {
    *address = aligned_alloc(4096, (size + 4095) & -4096);
    if (size == RECORD) record_on_host = *address;
    return flags == (hipHostMallocMapped | hipHostMallocCoherent) ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipModuleLoadDataEx(hipModule_t *module, const void *image, unsigned count, hipJitOption *options, void **values) {
    fprintf(stderr, "loaded machine %#x on %d\n", ((const Elf64_Ehdr *)image)->e_flags & 0xff, current);
    return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t kernel, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                                 unsigned depth, unsigned shared, hipStream_t stream, void **arguments, void **extra) {
    fprintf(stderr, "launched %u blocks of %u on %d\n", x * y * z, width * height * depth, current);
    if (strcmp((const char *)kernel, "_start") != 0)
        return run_loop(arguments);
    **(int **)arguments[3] = atoi((*(char ***)arguments[1])[1]);
    return hipSuccess;
}

#define DO(...) { __VA_ARGS__; return hipSuccess; }
hipError_t hipInit(unsigned flags) DO()
hipError_t hipGetDeviceCount(int *count) DO(*count = 2)
hipError_t hipDeviceGet(hipDevice_t *device, int ordinal) DO(*device = ordinal)
hipError_t hipGetDevice(int *device) DO(*device = current)
hipError_t hipSetDevice(int device) DO(current = device)
hipError_t hipDeviceGetName(char *name, int room, hipDevice_t device) DO(strncpy(name, "A card", room))
hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) DO(*bytes = 1 << 30)
hipError_t hipDeviceGetLimit(size_t *value, enum hipLimit_t limit) DO(*value = 1024)
hipError_t hipDeviceSetLimit(enum hipLimit_t limit, size_t value) DO()
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) DO()
hipError_t hipStreamSynchronize(hipStream_t stream) DO()
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) DO(if (flags != hipEventBlockingSync && flags != hipEventDisableTiming) abort())
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) DO()
hipError_t hipEventSynchronize(hipEvent_t event) DO()
hipError_t hipEventDestroy(hipEvent_t event) DO()
hipError_t hipFree(void *address) DO(free(address))
hipError_t hipHostGetDevicePointer(void **device, void *host, unsigned flags) DO(*device = host)
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void *from, size_t size, hipStream_t stream) DO(memcpy(to, from, size))
hipError_t hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t size, hipStream_t stream) DO(memcpy(to, from, size))
hipError_t hipModuleUnload(hipModule_t module) DO()
hipError_t hipModuleGetFunction(hipFunction_t *kernel, hipModule_t module, const char *name) DO(*kernel = (void *)strdup(name))
hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attribute, hipFunction_t kernel) DO(*value = 256)
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, hipFunction_t kernel, int threads, size_t shared) DO(*blocks = 2048 / threads)
hipError_t hipModuleGetGlobal(hipDeviceptr_t *address, size_t *size, hipModule_t module, const char *name) { return hipErrorNotFound; }
const char *hipGetErrorName(hipError_t error) { return "hipErrorOfTheStandIn"; }
const char *hipGetErrorString(hipError_t error) { return "it runs no code"; }

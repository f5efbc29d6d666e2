// bcryptprimitives.dll, from which `std` takes random bytes, and which Wine 8 lacks.

#include <stddef.h>

// RtlGenRandom.
unsigned char SystemFunction036(void *bytes, unsigned long length);

__declspec(dllexport) int ProcessPrng(void *bytes, size_t length) {
    return SystemFunction036(bytes, length);
}

__device__ int calls;
__device__ int twice(int value) { return atomicAdd(&calls, 1), 2 * value; }

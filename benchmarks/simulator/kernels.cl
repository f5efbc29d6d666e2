// One source for OpenCL C and CUDA C++. Each kernel has side * side threads in blocks of 256, and as many inputs.
#ifdef __CUDACC__
#define KERNEL(name) extern "C" __global__ void name(const float *in, float *out, int side)
#define local __shared__
#define barrier(fence) __syncthreads()
#define atomic_add atomicAdd
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define LOCAL_ID (int)threadIdx.x
#else
#define KERNEL(name) kernel void name(global const float *in, global float *out, int side)
#define ID (int)get_global_id(0)
#define LOCAL_ID (int)get_local_id(0)
#endif

KERNEL(saxpy) { out[ID] += 2.5f * in[ID]; }

KERNEL(mandelbrot) {
    float step = 3.0f / side, cr = -2.0f + ID % side * step, ci = -1.5f + ID / side * step, zr = 0, zi = 0;
    int count = 0;
    for (; count < 256 && zr * zr + zi * zi <= 4.0f; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = next;
    }
    out[ID] = count;
}

KERNEL(blur) {
    float sum = 0;
    for (int j = -2; j <= 2; j++)
        for (int i = -2; i <= 2; i++)
            sum += in[min(max(ID / side + j, 0), side - 1) * side + min(max(ID % side + i, 0), side - 1)];
    out[ID] = sum / 25;
}

KERNEL(matmul) {
    float sum = 0;
    for (int k = 0; k < side; k++) sum += in[ID / side * side + k] * in[k * side + ID % side];
    out[ID] = sum;
}

KERNEL(reduce) {
    local float terms[256];
    terms[LOCAL_ID] = in[ID];
    for (int step = 128; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LOCAL_ID < step) terms[LOCAL_ID] += terms[LOCAL_ID + step];
    }
    if (LOCAL_ID == 0) out[ID] = terms[0];
}

KERNEL(histogram) {
    local int counts[256];
    counts[LOCAL_ID] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&counts[(int)(in[ID] * 256)], 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = counts[LOCAL_ID] * LOCAL_ID;
}

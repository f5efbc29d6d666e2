// Runs kernels.cl on the first device of the first OpenCL platform. FUSES is "ON" or "OFF".
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <fstream>
#include <sstream>
#include <vector>

#include "protocol.h"

struct Input {
    uint32_t seed;
    float low, span;
};

// A group of no work-items is the driver's choice.
struct Launch {
    std::string kernel;
    size_t size[2], group[2] = {}, offset[2] = {};
};

struct Workload {
    size_t length, outputs;
    std::vector<Input> inputs;
    std::vector<Launch> launches;
};

Workload find(const std::string &name) {
    if (name == "saxpy") return {1 << 25, 1, {{1, 0, 1}, {2, 0, 1}}, {{name, {1 << 25, 1}}}};
    if (name == "mandelbrot") return {2048 * 2048, 1, {}, {{name, {2048, 2048}}}};
    if (name == "black_scholes") return {1 << 23, 2, {{3, 16, 32}, {4, 16, 32}, {5, 0.25f, 4}}, {{name, {1 << 23, 1}}}};
    if (name == "blur_naive") return {4096 * 4096, 1, {{6, 0, 1}}, {{name, {4096, 4096}}}};
    if (name == "blur") {
        Launch left = {"blur_naive", {16, 4096}, {16, 16}}, right = left;
        right.offset[0] = 4080;
        return {4096 * 4096, 1, {{6, 0, 1}}, {{name, {4064, 4096}, {2032, 1}, {16, 0}}, left, right}};
    }
    if (name == "nbody") return {8192, 3, {{7, -1, 2}, {8, -1, 2}, {9, -1, 2}, {10, 0.5f, 1}}, {{name, {8192, 1}}}};
    if (name == "matmul") return {1024 * 1024, 1, {{11, -1, 2}, {12, -1, 2}}, {{name, {1024, 1024}}}};
    std::cerr << "unknown workload " << name << "\n";
    std::exit(2);
}

// A call that gives a bad object makes the next one that is checked fail.
void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    std::cerr << "OpenCL failed with " << status << "\n";
    std::exit(1);
}

int main(int argc, char **argv) {
    std::string name = argv[argc - 1];
    Workload workload = find(name);
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);

    std::stringstream file;
    file << "#pragma OPENCL FP_CONTRACT " FUSES "\n" << std::ifstream("kernels.cl").rdbuf();
    std::string text = file.str();
    const char *source = text.c_str();
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));

    size_t bytes = workload.length * sizeof(float);
    std::vector<cl_mem> buffers;
    for (auto [seed, low, span] : workload.inputs) {
        float *items = input(workload.length, seed, low, span);
        buffers.push_back(clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, items, nullptr));
    }
    buffers.push_back(clCreateBuffer(context, CL_MEM_WRITE_ONLY, bytes * workload.outputs, nullptr, nullptr));
    std::vector<cl_kernel> kernels;
    for (const Launch &launch : workload.launches) {
        kernels.push_back(clCreateKernel(program, launch.kernel.c_str(), nullptr));
        for (size_t i = 0; i < buffers.size(); i++) check(clSetKernelArg(kernels.back(), i, sizeof(cl_mem), &buffers[i]));
    }

    float *out = array(workload.length * workload.outputs);
    bool fetched = false;
    serve(name, out, workload.length * workload.outputs, [&] {
        for (size_t i = 0; i < kernels.size(); i++) {
            const Launch &launch = workload.launches[i];
            const size_t *group = launch.group[0] ? launch.group : nullptr;
            check(clEnqueueNDRangeKernel(queue, kernels[i], 2, launch.offset, launch.size, group, 0, nullptr, nullptr));
        }
        // Only the first run, which is not timed, has its output read.
        if (!fetched) check(clEnqueueReadBuffer(queue, buffers.back(), CL_TRUE, 0, bytes * workload.outputs, out, 0, nullptr, nullptr));
        fetched = true;
        check(clFinish(queue));
    });
}

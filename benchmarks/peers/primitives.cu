// The twins of ../src/primitives.rs.
#include <cub/cub.cuh>
#include <vector>

#include "protocol.h"

static void check(cudaError_t status);

struct IsEven {
    __device__ bool operator()(unsigned word) const { return word % 2 == 0; }
};

__global__ void copy_words(const uint4 *from, uint4 *to) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

// The length must be a multiple of 1,024.
struct Primitive {
    std::string name;
    int length, kept;
    float sum = 0;
    unsigned *words, *output, *spare, *result;
    void *scratch = nullptr;
    size_t bytes = 0;

    static bool is_named(const std::string &name) { return name == "reduce" || name == "scan" || name == "filter" || name == "sort"; }

    Primitive(const std::string &name, int length) : name(name), length(length), kept(length) {
        std::vector<unsigned> host(length);
        for (int i = 0; i < length; i++) host[i] = word(i, 15);
        const void *items = name == "reduce" ? (void *)input(length, 14, 0, 1) : host.data();
        for (unsigned **array : {&words, &output, &spare}) {
            check(cudaMalloc(array, 4 * size_t(length)));
            check(cudaMemcpy(*array, items, 4 * size_t(length), cudaMemcpyHostToDevice));
        }
        check(cudaMalloc(&result, 4));
        // Without scratch memory, CUB only says how much it needs.
        call();
        check(cudaMalloc(&scratch, bytes));
    }

    void call() {
        if (name == "reduce") check(cub::DeviceReduce::Sum(scratch, bytes, (float *)words, (float *)result, length));
        if (name == "scan") check(cub::DeviceScan::InclusiveSum(scratch, bytes, output, output, length));
        if (name == "filter") check(cub::DeviceSelect::If(scratch, bytes, words, output, (int *)result, length, IsEven()));
        if (name == "sort") {
            cub::DoubleBuffer<unsigned> keys(output, spare);
            check(cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, length));
            output = keys.Current(), spare = keys.Alternate();
        }
    }

    // Like ours, it ends when the host has what it needs to go on.
    void run() {
        if (name == "sort") copy_words<<<length / 1024, 256>>>((uint4 *)words, (uint4 *)output);
        call();
        if (name == "reduce") check(cudaMemcpy(&sum, result, 4, cudaMemcpyDeviceToHost));
        else if (name == "filter") check(cudaMemcpy(&kept, result, 4, cudaMemcpyDeviceToHost));
        else check(cudaStreamSynchronize(0));
    }

    double checksum() const {
        if (name == "reduce") return ::checksum(name, &sum, 1);
        std::vector<unsigned> host(kept);
        check(cudaMemcpy(host.data(), output, 4 * size_t(kept), cudaMemcpyDeviceToHost));
        std::vector<float> residues(kept);
        for (int i = 0; i < kept; i++) residues[i] = residue(host[i]);
        return ::checksum(name, residues.data(), kept);
    }
};

// Thrust and CUB, whose kernels pass results from block to block while they run.

#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <numeric>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include "cases.h"

static Ints scattered() {
    Ints items(12000);
    for (size_t i = 0; i < items.size(); i++) items[i] = i * 7919 % 5003;
    return items;
}

CASE(thrust_algorithms) {
    Ints expected = scattered();
    thrust::device_vector<int> items(expected.begin(), expected.end());
    thrust::sort(items.begin(), items.end());
    auto end = thrust::unique(items.begin(), items.end());
    thrust::inclusive_scan(items.begin(), end, items.begin());
    std::sort(expected.begin(), expected.end());
    expected.erase(std::unique(expected.begin(), expected.end()), expected.end());
    std::partial_sum(expected.begin(), expected.end(), expected.begin());
    CHECK(download(items.data().get(), end - items.begin()) == expected);
}

CASE(cub_histogram) {
    Ints items = scattered(), expected(50);
    for (int item : items) if (item < 5000) expected[item / 100]++;
    int *device = upload(items), *bins = upload(Ints(50, -1));
    void *scratch = nullptr;
    size_t bytes;
    cudaStream_t stream = new_stream();
    for (int pass = 0; pass < 2; pass++) {
        OK(cub::DeviceHistogram::HistogramEven(scratch, bytes, device, bins, 51, 0, 5000, (int)items.size(), stream));
        if (!scratch) OK(cudaMallocAsync(&scratch, bytes, stream));
    }
    OK(cudaStreamSynchronize(stream));
    CHECK(download(bins, 50) == expected);
}

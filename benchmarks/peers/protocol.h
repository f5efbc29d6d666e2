// The C++ twin of ../src/protocol.rs, which describes it.
#pragma once
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

inline uint32_t word(uint32_t index, uint32_t seed) {
    uint32_t hash = index + seed * 0x9E3779B9u;
    hash = (hash ^ (hash >> 16)) * 0x85EBCA6Bu;
    hash = (hash ^ (hash >> 13)) * 0xC2B2AE35u;
    return hash ^ (hash >> 16);
}

inline float uniform(uint32_t index, uint32_t seed) { return float(word(index, seed) >> 8) / 16777216.0f; }

inline float residue(uint32_t word) { return float(word % 65521); }

// Arrays live until the process ends.
inline float *array(size_t length) { return static_cast<float *>(std::aligned_alloc(128, length * sizeof(float))); }

inline float *input(size_t length, uint32_t seed, float low, float span) {
    float *items = array(length);
    for (size_t i = 0; i < length; i++) items[i] = low + span * uniform(uint32_t(i), seed);
    return items;
}

inline double checksum(const std::string &workload, const float *output, size_t length) {
    double bias = workload == "mandelbrot" ? 0.5 : -0.5, sum = 0;
    for (size_t i = 0; i < length; i++) sum += double(output[i]) * (double(uniform(uint32_t(i), 99)) + bias);
    return sum;
}

// After the first run.
template <class F> void serve(double checksum, F run) {
    std::cout.precision(12);
    std::cout << checksum << std::endl;
    for (std::string line; std::getline(std::cin, line);) {
        auto start = std::chrono::steady_clock::now();
        run();
        std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        std::cout << time.count() << std::endl;
    }
}

template <class F> void serve(const std::string &workload, const float *output, size_t length, F run) {
    run();
    serve(checksum(workload, output, length), run);
}

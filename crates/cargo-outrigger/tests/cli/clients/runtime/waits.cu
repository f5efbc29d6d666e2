// Each case is right, or with a second argument lacks one wait. A line that the report must name has the case's name.

#include <atomic>
#include <csignal>
#include <thread>
#include <unistd.h>

#include "cases.h"

__global__ void produce(int *items, int value) { items[threadIdx.x] = value; } // @streams @copy @host_reads @host_writes @free_early @edge @variable
__global__ void consume(int *out, const int *items) { out[threadIdx.x] = items[threadIdx.x] + 1; } // @streams @edge @legacy
__global__ void count(int *counter) { atomicAdd(counter, 1); }

CASE(streams) {
    int *items = upload(Ints(32)), *out = upload(Ints(32));
    cudaStream_t first = new_stream(), second = new_stream();
    produce<<<1, 32, 0, first>>>(items, 5);
    if (!planted) order(first, second);
    consume<<<1, 32, 0, second>>>(out, items);
    OK(cudaDeviceSynchronize());
    CHECK(download(out, 32) == Ints(32, 6));
}

CASE(copy) {
    int *items = upload(Ints(32));
    produce<<<1, 32, 0, new_stream(planted ? cudaStreamNonBlocking : cudaStreamDefault)>>>(items, 5);
    CHECK(download(items, 32) == Ints(32, 5));
}

CASE(legacy) {
    int *items = upload(Ints(32, 9)), *out = upload(Ints(32));
    OK(cudaMemset(items, 0, 128));
    consume<<<1, 32, 0, planted ? new_stream() : cudaStreamPerThread>>>(out, items);
    OK(cudaDeviceSynchronize());
    CHECK(download(out, 32) == Ints(32, 1));
}

CASE(host_reads) {
    int *items = managed<int>(32);
    cudaStream_t stream = new_stream();
    produce<<<1, 32, 0, stream>>>(items, 5);
    OK(cudaStreamSynchronize(planted ? new_stream() : stream));
    CHECK(items[7] == 5);
}

CASE(host_writes) {
    int *items = managed<int>(32);
    produce<<<1, 32>>>(items, 5);
    // Sleeping is no way to wait.
    if (planted) usleep(400000); else OK(cudaDeviceSynchronize());
    items[7] = 1;
    OK(cudaDeviceSynchronize());
}

__managed__ int variable_items[32];

CASE(variable) {
    produce<<<1, 32>>>(variable_items, 5);
    if (!planted) OK(cudaDeviceSynchronize());
    CHECK(variable_items[3] == 5);
}

CASE(counter) {
    int *counter = managed<int>(1);
    count<<<2, 32>>>(counter);
    if (!planted) OK(cudaDeviceSynchronize());
    CHECK(*counter == 64);
}

CASE(pinned_result) {
    int *items = upload(Ints(32, 4)), *pinned;
    OK(cudaMallocHost(&pinned, 128));
    OK(cudaMemcpyAsync(pinned, items, 128, cudaMemcpyDeviceToHost));
    if (!planted) OK(cudaStreamSynchronize(0));
    CHECK(pinned[31] == 4);
}

CASE(pinned_reuse) {
    int *items = upload(Ints(32)), *pinned;
    OK(cudaMallocHost(&pinned, 128));
    pinned[0] = 1;
    OK(cudaMemcpyAsync(items, pinned, 128, cudaMemcpyHostToDevice));
    CHECK(((volatile int *)pinned)[0] == 1);
    if (!planted) OK(cudaStreamSynchronize(0));
    pinned[0] = 2;
    CHECK(download(items, 1) == Ints{1});
}

CASE(free_early) {
    int *items;
    cudaStream_t first = new_stream(), second = new_stream();
    OK(cudaMallocAsync(&items, 128, first));
    produce<<<1, 32, 0, first>>>(items, 5);
    if (!planted) order(first, second);
    OK(cudaFreeAsync(items, second));
    OK(cudaDeviceSynchronize());
}

CASE(edge) {
    int *items = upload(Ints(32)), *out = upload(Ints(32));
    cudaStream_t first = new_stream(), second = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    order(first, second);
    produce<<<1, 32, 0, first>>>(items, 5);
    if (!planted) order(first, second);
    consume<<<1, 32, 0, second>>>(out, items);
    order(second, first);
    OK(cudaStreamEndCapture(first, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphLaunch(exec, 0));
    CHECK(download(out, 32) == Ints(32, 6));
}

// The rest are right as they are.

CASE(side_by_side) {
    int *items = managed<int>(96), *counter = upload(Ints{0});
    for (int part = 0; part < 2; part++) {
        cudaStream_t stream = new_stream();
        produce<<<1, 32, 0, stream>>>(items + 32 * part, part + 1);
        count<<<1, 32, 0, stream>>>(counter);
    }
    items[64] = 3;
    OK(cudaDeviceSynchronize());
    CHECK(items[31] == 1 && items[32] == 2 && items[64] == 3 && download(counter, 1) == Ints{64});
}

__global__ void raise_flag(int *data, int *flag) {
    *data = 42;
    __threadfence_system();
    atomicExch(flag, 1);
}

__global__ void await_flag(int *data, volatile int *flag, int *out) {
    while (!*flag) {}
    __threadfence();
    *out = *data;
}

CASE(host_polls) {
    int *items = managed<int>(32), *data = managed<int>(1), *flag = managed<int>(1);
    produce<<<1, 32>>>(items, 5);
    raise_flag<<<1, 1>>>(data, flag);
    while (!*(volatile int *)flag) {}
    CHECK(*data == 42 && items[0] == 5);
}

CASE(kernel_polls) {
    int *words = upload(Ints(3));
    await_flag<<<1, 1, 0, new_stream()>>>(words, words + 1, words + 2);
    raise_flag<<<1, 1, 0, new_stream()>>>(words, words + 1);
    OK(cudaDeviceSynchronize());
    CHECK(download(words, 3) == Ints{42, 1, 42});
}

static std::atomic<int> rounds;
static int pipe_ends[2];

CASE(callbacks) {
    int *items = managed<int>(1);
    CHECK(pipe(pipe_ends) == 0);
    for (int round = 1; round <= 2; round++) {
        produce<<<1, 1>>>(items, round);
        OK(cudaLaunchHostFunc(0, [](void *items) { rounds += write(pipe_ends[1], items, 4) == 4; }, items));
    }
    int sent[2];
    while (rounds != 2) std::this_thread::yield();
    CHECK(read(pipe_ends[0], sent, 8) == 8 && sent[0] == 1 && sent[1] == 2 && *items == 2);
}

CASE(threads) {
    std::vector<std::thread> threads;
    for (int number = 0; number < 4; number++)
        threads.emplace_back([number] {
            int *items = managed<int>(32);
            for (int round = 0; round < 20; round++) {
                produce<<<1, 32, 0, cudaStreamPerThread>>>(items, number + round);
                OK(cudaStreamSynchronize(cudaStreamPerThread));
                CHECK(items[31] == number + round);
            }
        });
    for (auto &thread : threads) thread.join();
}

// A program's own crash is not taken for a guard's fault.
CASE(crash) {
    if (planted) signal(SIGSEGV, [](int) { _exit(9); });
    produce<<<1, 32>>>(managed<int>(32), 5);
    *(volatile int *)upload(Ints{0}) = 1;
}

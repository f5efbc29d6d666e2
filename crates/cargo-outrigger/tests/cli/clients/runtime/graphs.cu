// Graphs, built by hand and by capture.

#include "cases.h"

#if CUDART_VERSION >= 13000
#define NO_DATA , nullptr
#else
#define NO_DATA
#endif

__global__ void affine(int *items, int factor, int amount) { items[threadIdx.x] = items[threadIdx.x] * factor + amount; }

static cudaGraphExec_t instantiate(cudaGraph_t graph, int flags = 0) {
    cudaGraphExec_t exec;
    OK(cudaGraphInstantiate(&exec, graph, flags));
    return exec;
}

template <class Work> cudaGraph_t capture(Work work) {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream);
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

__device__ int table[2];

CASE(by_hand) {
    int *items = upload(Ints(2, -1)), factor = 3, amount = 1, result[2], source = 5, calls = 0;
    cudaGraph_t graph, copy;
    cudaGraphNode_t fill, kernel, to_symbol, back, host, found[8], from[8];
    OK(cudaGraphCreate(&graph, 0));
    cudaMemsetParams pattern = {items, 0, 2, 4, 2, 1};
    void *arguments[] = {&items, &factor, &amount};
    cudaKernelNodeParams launch = {(void *)affine, 1, 2, 0, arguments}, kept;
    cudaHostNodeParams call = {[](void *calls) { ++*(int *)calls; }, &calls};
    // The nodes come in another order than they must run in.
    OK(cudaGraphAddMemcpyNode1D(&back, graph, nullptr, 0, result, items, 8, cudaMemcpyDeviceToHost));
    OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &pattern));
    OK(cudaGraphAddKernelNode(&kernel, graph, &fill, 1, &launch));
    OK(cudaGraphAddDependencies(graph, &kernel, &back NO_DATA, 1));
    OK(cudaGraphAddMemcpyNodeToSymbol(&to_symbol, graph, nullptr, 0, table, &source, 4, 4, cudaMemcpyHostToDevice));
    OK(cudaGraphAddHostNode(&host, graph, &back, 1, &call));
    factor = 100;
    OK(cudaGraphKernelNodeGetParams(kernel, &kept));
    CHECK(kept.func == (void *)affine && kept.blockDim.x == 2 && *(int *)kept.kernelParams[1] == 3);
    cudaMemcpy3DParms described;
    OK(cudaGraphMemcpyNodeGetParams(back, &described));
    CHECK(described.dstPtr.ptr == result && described.extent.width == 8 && described.kind == cudaMemcpyDeviceToHost);
    size_t count = 8;
    OK(cudaGraphGetRootNodes(graph, found, &count));
    CHECK(count == 2 && found[0] == fill && found[1] == to_symbol && !found[2]);
    OK(cudaGraphGetEdges(graph, from, found NO_DATA, &(count = 8)));
    CHECK(count == 3 && from[0] == kernel && found[0] == back);

    OK(cudaGraphClone(&copy, graph));
    OK(cudaGraphNodeFindInClone(found, kernel, copy));
    OK(cudaGraphAddDependencies(graph, &back, &fill NO_DATA, 1));
    cudaGraphExec_t exec;
    GIVES(cudaErrorInvalidValue, cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphDestroy(graph));
    exec = instantiate(copy);
    auto run = [&] {
        OK(cudaGraphLaunch(exec, 0));
        OK(cudaDeviceSynchronize());
        return result[1];
    };
    CHECK(run() == 7);
    OK(cudaGraphExecKernelNodeSetParams(exec, *found, &launch));
    source = 6;
    CHECK(run() == 201);
    OK(cudaGraphNodeSetEnabled(exec, *found, 0));
    CHECK(run() == 2 && calls == 3);
    OK(cudaMemcpyFromSymbol(result, table, 8));
    CHECK(result[1] == 6);
}

CASE(captured) {
    int *items = upload(Ints{1, 1});
    auto work = [&](int amount) {
        return capture([&](cudaStream_t stream) {
            cudaStream_t side = new_stream();
            order(stream, side);
            affine<<<1, 1, 0, stream>>>(items, 2, amount);
            affine<<<1, 1, 0, side>>>(items + 1, 3, amount);
            order(side, stream);
            cudaStreamCaptureStatus status;
            OK(cudaStreamIsCapturing(side, &status));
            CHECK(status == cudaStreamCaptureStatusActive);
        });
    };
    cudaGraphExec_t exec = instantiate(work(0));
    CHECK(download(items, 2) == Ints{1, 1});
    // A launch keeps what the graph was, and launches follow each other in any streams.
    OK(cudaGraphLaunch(exec, new_stream()));
    cudaGraphExecUpdateResultInfo verdict;
    OK(cudaGraphExecUpdate(exec, work(10), &verdict));
    OK(cudaGraphLaunch(exec, 0));
    CHECK(download(items, 2) == Ints{14, 19});
    GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(exec, capture([](cudaStream_t) {}), &verdict));
    CHECK(verdict.result == cudaGraphExecUpdateErrorTopologyChanged);
}

CASE(spoilt) {
    cudaStream_t stream = new_stream(cudaStreamDefault), side = new_stream();
    cudaGraph_t graph;
    int *items = upload(Ints{1}), *other;
    auto attempt = [&](cudaError_t own, cudaError_t at_end, auto call, cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
        OK(cudaStreamBeginCapture(stream, mode));
        GIVES(own, call());
        GIVES(at_end, cudaStreamEndCapture(stream, &graph));
        CHECK(!graph == (at_end != cudaSuccess));
    };
    const cudaError_t unsupported = cudaErrorStreamCaptureUnsupported, spoilt = cudaErrorStreamCaptureInvalidated;
    attempt(unsupported, spoilt, [&] { return cudaStreamSynchronize(stream); });
    attempt(unsupported, spoilt, [&] { return cudaDeviceSynchronize(); });
    attempt(unsupported, spoilt, [&] { return cudaMalloc(&other, 4); });
    attempt(cudaSuccess, cudaSuccess, [&] { return cudaMalloc(&other, 4); }, cudaStreamCaptureModeRelaxed);
    attempt(cudaErrorStreamCaptureImplicit, spoilt, [&] { return cudaMemset(items, 0, 4); });
    attempt(cudaSuccess, cudaErrorStreamCaptureUnjoined, [&] { return order(stream, side), cudaMemsetAsync(items, 0, 4, side); });
    GIVES(unsupported, cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
    CHECK(download(items, 1) == Ints{1});
}

CASE(allocations) {
    int *scratch, *kept, *out = managed<int>(1);
    cudaGraph_t graph = capture([&](cudaStream_t stream) {
        OK(cudaMallocAsync(&scratch, 4, stream));
        OK(cudaMallocAsync(&kept, 4, stream));
        OK(cudaMemsetAsync(scratch, 0, 4, stream));
        affine<<<1, 1, 0, stream>>>(scratch, 1, 8);
        OK(cudaMemcpyAsync(kept, scratch, 4, cudaMemcpyDefault, stream));
        OK(cudaFreeAsync(scratch, stream));
    });
    cudaGraphExec_t exec = instantiate(graph), freeing = instantiate(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
    for (int round = 0; round < 2; round++) {
        OK(cudaGraphLaunch(exec, 0));
        GIVES(cudaErrorInvalidValue, cudaGraphLaunch(exec, 0));
        OK(cudaMemcpyAsync(out, kept, 4, cudaMemcpyDefault));
        OK(cudaFreeAsync(kept, 0));
    }
    OK(cudaGraphLaunch(freeing, 0));
    OK(cudaGraphLaunch(freeing, 0));
    OK(cudaGraphExecDestroy(exec));
    OK(cudaGraphExecDestroy(freeing));
    OK(cudaGraphDestroy(graph));
    CHECK(download(kept, 1) == Ints{8} && *out == 8);
    OK(cudaFree(kept));
    GIVES(cudaErrorInvalidValue, cudaMemset(scratch, 0, 4));
}

__global__ void below(cudaGraphConditionalHandle condition, int *items, int limit) { cudaGraphSetConditional(condition, *items < limit); }

CASE(nested) {
    int *items = upload(Ints{1}), destroyed = 0;
    cudaGraph_t graph;
    cudaGraphConditionalHandle condition;
    cudaGraphNode_t loop, child, record;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphConditionalHandleCreate(&condition, graph, 1, cudaGraphCondAssignDefault));
    cudaGraphNodeParams described = {cudaGraphNodeTypeConditional};
    described.conditional.handle = condition, described.conditional.type = cudaGraphCondTypeWhile, described.conditional.size = 1;
    OK(cudaGraphAddNode(&loop, graph, nullptr NO_DATA, 0, &described));
    cudaGraph_t body = described.conditional.phGraph_out[0];
    cudaStream_t stream = new_stream();
    OK(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    affine<<<1, 1, 0, stream>>>(items, 2, 0);
    below<<<1, 1, 0, stream>>>(condition, items, 100);
    OK(cudaStreamEndCapture(stream, &body));
    OK(cudaGraphAddChildGraphNode(&child, graph, &loop, 1, capture([&](cudaStream_t in) { affine<<<1, 1, 0, in>>>(items, 1, 1); })));
    int factor = -1, amount = 0;
    void *arguments[] = {&items, &factor, &amount};
    cudaGraphNodeParams negate = {cudaGraphNodeTypeKernel};
    negate.kernel.func = (void *)affine, negate.kernel.gridDim = negate.kernel.blockDim = {1, 1, 1}, negate.kernel.kernelParams = arguments;
    OK(cudaGraphAddNode(&loop, graph, &child NO_DATA, 1, &negate));
    cudaEvent_t event;
    cudaUserObject_t object;
    OK(cudaEventCreate(&event));
    OK(cudaGraphAddEventRecordNode(&record, graph, &loop, 1, event));
    OK(cudaUserObjectCreate(&object, &destroyed, [](void *flag) { ++*(int *)flag; }, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    cudaGraphExec_t exec = instantiate(graph);
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(exec, stream));
    OK(cudaEventSynchronize(event));
    CHECK(download(items, 1) == Ints{-129} && !destroyed);
    OK(cudaGraphExecDestroy(exec));
    CHECK(destroyed == 1);
}

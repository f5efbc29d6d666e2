//! Streams, events and capture.

use crate::call::Word;

forward! {
    cudaStreamCreateWithFlags => cuStreamCreate(stream, flags);
    cudaStreamCreateWithPriority => cuStreamCreateWithPriority(stream, flags, priority);
    cudaStreamDestroy => cuStreamDestroy_v2(stream);
    cudaStreamSynchronize => cuStreamSynchronize(stream);
    cudaStreamQuery => cuStreamQuery(stream);
    cudaStreamWaitEvent => cuStreamWaitEvent(stream, event, flags);
    cudaStreamGetFlags => cuStreamGetFlags(stream, flags);
    cudaStreamGetPriority => cuStreamGetPriority(stream, priority);
    cudaStreamGetId => cuStreamGetId(stream, id);
    cudaStreamGetDevice => cuStreamGetDevice(stream, device);
    cudaStreamGetAttribute => cuStreamGetAttribute(stream, which, value);
    cudaStreamSetAttribute => cuStreamSetAttribute(stream, which, value);
    cudaStreamCopyAttributes => cuStreamCopyAttributes(to, from);
    cudaStreamAttachMemAsync => cuStreamAttachMemAsync(stream, address, length, flags);
    cudaStreamAddCallback => cuStreamAddCallback(stream, callback, data, flags);
    cudaLaunchHostFunc => cuLaunchHostFunc(stream, function, data);

    cudaEventCreateWithFlags => cuEventCreate(event, flags);
    cudaEventDestroy => cuEventDestroy_v2(event);
    cudaEventRecord => cuEventRecord(event, stream);
    cudaEventRecordWithFlags => cuEventRecordWithFlags(event, stream, flags);
    cudaEventQuery => cuEventQuery(event);
    cudaEventSynchronize => cuEventSynchronize(event);
    cudaEventElapsedTime | cudaEventElapsedTime_v2 => cuEventElapsedTime_v2(milliseconds, start, end);

    cudaStreamBeginCapture => cuStreamBeginCapture_v2(stream, mode);
    cudaStreamBeginCaptureToGraph => cuStreamBeginCaptureToGraph(stream, graph, nodes, edges, count, mode);
    cudaStreamEndCapture => cuStreamEndCapture(stream, graph);
    cudaStreamIsCapturing => cuStreamIsCapturing(stream, status);
    cudaThreadExchangeStreamCaptureMode => cuThreadExchangeStreamCaptureMode(mode);
    cudaStreamGetCaptureInfo[cuda_12] => cuStreamGetCaptureInfo(stream, status, id);
    cudaStreamGetCaptureInfo_v2 => cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);
    cudaStreamGetCaptureInfo_v3 | cudaStreamGetCaptureInfo[not(cuda_12)]
        => cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, edges, count);
    cudaStreamUpdateCaptureDependencies[cuda_12] => cuStreamUpdateCaptureDependencies(stream, nodes, count, flags);
    cudaStreamUpdateCaptureDependencies_v2 | cudaStreamUpdateCaptureDependencies[not(cuda_12)]
        => cuStreamUpdateCaptureDependencies_v2(stream, nodes, edges, count, flags);
}

api! {
    fn cudaStreamCreate(stream: Word) {
        cu!(cuStreamCreate(stream, 0u32))
    }

    fn cudaEventCreate(event: Word) {
        cu!(cuEventCreate(event, 0u32))
    }
}

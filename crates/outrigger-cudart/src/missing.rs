//! The entry points that the simulator lacks. A program that names them still loads, and a call to one says which it was.

use crate::call::fail;
use crate::errors::NOT_SUPPORTED;

// C's callers clean up their own arguments, so one signature serves.
api! {
    fn __cudaGetProcAddress | __cudaRegisterHostVar | __cudaRegisterUnifiedTable | cudaArrayGetInfo
    | cudaArrayGetMemoryRequirements | cudaArrayGetPlane | cudaArrayGetSparseProperties | cudaCreateSurfaceObject
    | cudaCreateTextureObject | cudaDestroyExternalMemory | cudaDestroyExternalSemaphore | cudaDestroySurfaceObject
    | cudaDestroyTextureObject | cudaDevResourceGenerateDesc | cudaDevSmResourceSplit | cudaDevSmResourceSplitByCount
    | cudaDeviceFlushGPUDirectRDMAWrites | cudaDeviceGetDevResource | cudaDeviceGetExecutionCtx
    | cudaDeviceGetGraphMemAttribute | cudaDeviceGetHostAtomicCapabilities | cudaDeviceGetNvSciSyncAttributes
    | cudaDeviceGetP2PAtomicCapabilities | cudaDeviceGetP2PAttribute | cudaDeviceGetTexture1DLinearMaxWidth
    | cudaDeviceRegisterAsyncNotification | cudaDeviceSetGraphMemAttribute | cudaDeviceUnregisterAsyncNotification
    | cudaEGLStreamConsumerAcquireFrame | cudaEGLStreamConsumerConnect | cudaEGLStreamConsumerConnectWithFlags
    | cudaEGLStreamConsumerDisconnect | cudaEGLStreamConsumerReleaseFrame | cudaEGLStreamProducerConnect
    | cudaEGLStreamProducerDisconnect | cudaEGLStreamProducerPresentFrame | cudaEGLStreamProducerReturnFrame
    | cudaEventCreateFromEGLSync | cudaExecutionCtxDestroy | cudaExecutionCtxGetDevResource
    | cudaExecutionCtxGetDevice | cudaExecutionCtxGetId | cudaExecutionCtxRecordEvent | cudaExecutionCtxStreamCreate
    | cudaExecutionCtxSynchronize | cudaExecutionCtxWaitEvent | cudaExternalMemoryGetMappedBuffer
    | cudaExternalMemoryGetMappedMipmappedArray | cudaFreeArray | cudaFreeMipmappedArray | cudaFuncGetParamCount
    | cudaGLGetDevices | cudaGLMapBufferObject | cudaGLMapBufferObjectAsync | cudaGLRegisterBufferObject
    | cudaGLSetBufferObjectMapFlags | cudaGLSetGLDevice | cudaGLUnmapBufferObject | cudaGLUnmapBufferObjectAsync
    | cudaGLUnregisterBufferObject | cudaGetChannelDesc | cudaGetExportTable | cudaGetMipmappedArrayLevel
    | cudaGetSurfaceObjectResourceDesc | cudaGetTextureObjectResourceDesc | cudaGetTextureObjectResourceViewDesc
    | cudaGetTextureObjectTextureDesc | cudaGraphAddExternalSemaphoresSignalNode
    | cudaGraphAddExternalSemaphoresWaitNode | cudaGraphConditionalHandleCreate_v2
    | cudaGraphExecExternalSemaphoresSignalNodeSetParams | cudaGraphExecExternalSemaphoresWaitNodeSetParams
    | cudaGraphExecGetId | cudaGraphExternalSemaphoresSignalNodeGetParams
    | cudaGraphExternalSemaphoresSignalNodeSetParams | cudaGraphExternalSemaphoresWaitNodeGetParams
    | cudaGraphExternalSemaphoresWaitNodeSetParams | cudaGraphGetId | cudaGraphNodeGetContainingGraph
    | cudaGraphNodeGetLocalId | cudaGraphNodeGetParams | cudaGraphNodeGetToolsId | cudaGraphicsEGLRegisterImage
    | cudaGraphicsGLRegisterBuffer | cudaGraphicsGLRegisterImage | cudaGraphicsMapResources
    | cudaGraphicsResourceGetMappedEglFrame | cudaGraphicsResourceGetMappedMipmappedArray
    | cudaGraphicsResourceGetMappedPointer | cudaGraphicsResourceSetMapFlags | cudaGraphicsSubResourceGetMappedArray
    | cudaGraphicsUnmapResources | cudaGraphicsUnregisterResource | cudaGraphicsVDPAURegisterOutputSurface
    | cudaGraphicsVDPAURegisterVideoSurface | cudaGreenCtxCreate | cudaImportExternalMemory
    | cudaImportExternalSemaphore | cudaIpcCloseMemHandle | cudaIpcGetEventHandle | cudaIpcGetMemHandle
    | cudaIpcOpenEventHandle | cudaIpcOpenMemHandle | cudaLaunchCooperativeKernelMultiDevice | cudaLaunchHostFunc_v2
    | cudaLibraryGetUnifiedFunction | cudaLogsCurrent | cudaLogsDumpToFile | cudaLogsDumpToMemory
    | cudaLogsRegisterCallback | cudaLogsUnregisterCallback | cudaMalloc3DArray | cudaMallocArray
    | cudaMallocMipmappedArray | cudaMemDiscardAndPrefetchBatchAsync | cudaMemDiscardBatchAsync
    | cudaMemGetLocationInfo | cudaMemPoolExportPointer | cudaMemPoolExportToShareableHandle
    | cudaMemPoolImportFromShareableHandle | cudaMemPoolImportPointer | cudaMemPrefetchBatchAsync
    | cudaMemRangeGetAttribute | cudaMemRangeGetAttributes | cudaMemcpy2DArrayToArray | cudaMemcpy2DFromArray
    | cudaMemcpy2DFromArrayAsync | cudaMemcpy2DToArray | cudaMemcpy2DToArrayAsync | cudaMemcpy3DBatchAsync
    | cudaMemcpy3DWithAttributesAsync | cudaMemcpyArrayToArray | cudaMemcpyBatchAsync | cudaMemcpyFromArray
    | cudaMemcpyFromArrayAsync | cudaMemcpyToArray | cudaMemcpyToArrayAsync | cudaMemcpyWithAttributesAsync
    | cudaMipmappedArrayGetMemoryRequirements | cudaMipmappedArrayGetSparseProperties | cudaOccupancyMaxActiveClusters
    | cudaOccupancyMaxPotentialClusterSize | cudaSetDoubleForDevice | cudaSetDoubleForHost
    | cudaSignalExternalSemaphoresAsync | cudaSignalExternalSemaphoresAsync_v2 | cudaStreamBeginRecaptureToGraph
    | cudaStreamGetDevResource | cudaSubgridCreate | cudaSubgridWorkerGridCreate | cudaSubgridWorksetCreate
    | cudaVDPAUGetDevice | cudaVDPAUSetVDPAUDevice | cudaWaitExternalSemaphoresAsync
    | cudaWaitExternalSemaphoresAsync_v2() {
        fail(NOT_SUPPORTED, "the simulator lacks this call; run this part of the program on a card")
    }
}

/// `cudaChannelFormatDesc`
#[repr(C)]
struct Channels([i32; 5]);

/// It has no way to fail, and the calls that take its result do.
#[unsafe(no_mangle)]
extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: i32) -> Channels {
    Channels([x, y, z, w, kind])
}

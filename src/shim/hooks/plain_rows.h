/*
 * The driver functions that we hook only because a call can be the first to return a fault's error,
 * or can block behind a hung kernel. Left out are the functions that need no context, and the few
 * whose parameters do not fit MOST_ARGUMENTS words. The monitor finds a fault that only those would
 * meet.
 */
#ifndef CUSCRIBE_PLAIN_ROWS_H
#define CUSCRIBE_PLAIN_ROWS_H

#define PLAIN(X, symbol, flags) X(symbol, on_plain, flags)
#define PLAIN_TWINS(X, symbol, flags) TWINS(X, symbol, _ptsz, on_plain, flags)

// clang-format off
#define PLAIN_ROWS(X) \
    PLAIN(X, cuArray3DCreate_v2, 0) PLAIN(X, cuArray3DGetDescriptor_v2, 0) \
    PLAIN(X, cuArrayCreate_v2, 0) PLAIN(X, cuArrayGetDescriptor_v2, 0) \
    PLAIN(X, cuArrayGetMemoryRequirements, 0) PLAIN(X, cuArrayGetPlane, 0) \
    PLAIN(X, cuArrayGetSparseProperties, 0) PLAIN(X, cuCtxGetCacheConfig, 0) \
    PLAIN(X, cuCtxGetDevResource, 0) PLAIN(X, cuCtxGetExecAffinity, 0) \
    PLAIN(X, cuCtxGetSharedMemConfig, 0) PLAIN(X, cuCtxGetStreamPriorityRange, 0) \
    PLAIN(X, cuCtxRecordEvent, 0) PLAIN(X, cuCtxResetPersistingL2Cache, 0) \
    PLAIN(X, cuCtxSetCacheConfig, 0) PLAIN(X, cuCtxSetFlags, 0) \
    PLAIN(X, cuCtxSetSharedMemConfig, 0) PLAIN(X, cuCtxWaitEvent, 0) PLAIN(X, cuEventCreate, 0) \
    PLAIN(X, cuEventElapsedTime, 0) PLAIN(X, cuEventElapsedTime_v2, 0) \
    PLAIN(X, cuFlushGPUDirectRDMAWrites, 0) PLAIN(X, cuFuncGetAttribute, 0) \
    PLAIN(X, cuFuncGetModule, 0) PLAIN(X, cuFuncGetName, 0) PLAIN(X, cuFuncGetParamInfo, 0) \
    PLAIN(X, cuFuncIsLoaded, 0) PLAIN(X, cuFuncLoad, 0) PLAIN(X, cuFuncSetAttribute, 0) \
    PLAIN(X, cuFuncSetCacheConfig, 0) PLAIN(X, cuGraphBatchMemOpNodeSetParams, 0) \
    PLAIN(X, cuGraphClone, 0) PLAIN(X, cuGraphConditionalHandleCreate, 0) \
    PLAIN(X, cuGraphCreate, 0) PLAIN(X, cuGraphDestroy, 0) \
    PLAIN(X, cuGraphEventRecordNodeSetEvent, 0) PLAIN(X, cuGraphEventWaitNodeSetEvent, 0) \
    PLAIN(X, cuGraphExecBatchMemOpNodeSetParams, 0) \
    PLAIN(X, cuGraphExecEventRecordNodeSetEvent, 0) PLAIN(X, cuGraphExecEventWaitNodeSetEvent, 0) \
    PLAIN(X, cuGraphExecGetFlags, 0) PLAIN(X, cuGraphExecHostNodeSetParams, 0) \
    PLAIN(X, cuGraphHostNodeSetParams, 0) PLAIN(X, cuGraphKernelNodeCopyAttributes, 0) \
    PLAIN(X, cuGraphKernelNodeSetAttribute, 0) PLAIN(X, cuGraphKernelNodeSetParams, 0) \
    PLAIN(X, cuGraphKernelNodeSetParams_v2, 0) PLAIN(X, cuGraphMemcpyNodeSetParams, 0) \
    PLAIN(X, cuGraphMemsetNodeSetParams, 0) PLAIN(X, cuGraphNodeSetParams, 0) \
    PLAIN_TWINS(X, cuGraphUpload, 0) PLAIN(X, cuGreenCtxGetDevResource, 0) \
    PLAIN(X, cuGreenCtxGetId, 0) PLAIN(X, cuGreenCtxRecordEvent, 0) \
    PLAIN(X, cuGreenCtxStreamCreate, 0) PLAIN(X, cuGreenCtxWaitEvent, 0) \
    PLAIN(X, cuIpcGetEventHandle, 0) PLAIN(X, cuKernelGetAttribute, 0) \
    PLAIN(X, cuKernelGetLibrary, 0) PLAIN(X, cuKernelGetName, 0) PLAIN(X, cuKernelGetParamInfo, 0) \
    PLAIN(X, cuKernelSetAttribute, 0) PLAIN(X, cuKernelSetCacheConfig, 0) \
    PLAIN(X, cuLibraryEnumerateKernels, 0) PLAIN(X, cuLibraryGetKernelCount, 0) \
    PLAIN(X, cuMemAddressFree, 0) PLAIN(X, cuMemAddressReserve, 0) PLAIN(X, cuMemAdvise, 0) \
    PLAIN(X, cuMemAdvise_v2, 0) PLAIN(X, cuMemCreate, 0) \
    PLAIN_TWINS(X, cuMemDiscardAndPrefetchBatchAsync, ROW_WIDE) \
    PLAIN_TWINS(X, cuMemDiscardBatchAsync, 0) PLAIN(X, cuMemGetAccess, 0) \
    PLAIN(X, cuMemGetAddressRange_v2, 0) PLAIN(X, cuMemGetAllocationGranularity, 0) \
    PLAIN(X, cuMemGetAllocationPropertiesFromHandle, 0) PLAIN(X, cuMemGetDefaultMemPool, 0) \
    PLAIN(X, cuMemGetInfo_v2, 0) PLAIN(X, cuMemGetMemPool, 0) PLAIN(X, cuMemHostGetFlags, 0) \
    PLAIN(X, cuMemImportFromShareableHandle, 0) PLAIN_TWINS(X, cuMemMapArrayAsync, 0) \
    PLAIN(X, cuMemPoolCreate, 0) PLAIN(X, cuMemPoolDestroy, 0) \
    PLAIN(X, cuMemPoolExportToShareableHandle, 0) PLAIN(X, cuMemPoolGetAccess, 0) \
    PLAIN(X, cuMemPoolGetAttribute, 0) PLAIN(X, cuMemPoolImportFromShareableHandle, 0) \
    PLAIN(X, cuMemPoolSetAccess, 0) PLAIN(X, cuMemPoolSetAttribute, 0) \
    PLAIN(X, cuMemPoolTrimTo, 0) PLAIN_TWINS(X, cuMemPrefetchAsync, 0) \
    PLAIN_TWINS(X, cuMemPrefetchAsync_v2, 0) PLAIN_TWINS(X, cuMemPrefetchBatchAsync, ROW_WIDE) \
    PLAIN(X, cuMemRangeGetAttribute, 0) PLAIN(X, cuMemRangeGetAttributes, 0) \
    PLAIN(X, cuMemRelease, 0) PLAIN(X, cuMemRetainAllocationHandle, 0) \
    PLAIN(X, cuMemSetMemPool, 0) PLAIN(X, cuMipmappedArrayCreate, 0) \
    PLAIN(X, cuMipmappedArrayGetLevel, 0) PLAIN(X, cuMipmappedArrayGetMemoryRequirements, 0) \
    PLAIN(X, cuMipmappedArrayGetSparseProperties, 0) PLAIN(X, cuModuleEnumerateFunctions, 0) \
    PLAIN(X, cuModuleGetFunctionCount, 0) PLAIN(X, cuOccupancyAvailableDynamicSMemPerBlock, 0) \
    PLAIN(X, cuOccupancyMaxActiveBlocksPerMultiprocessor, 0) \
    PLAIN(X, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 0) \
    PLAIN(X, cuOccupancyMaxActiveClusters, 0) PLAIN(X, cuOccupancyMaxPotentialBlockSize, 0) \
    PLAIN(X, cuOccupancyMaxPotentialBlockSizeWithFlags, ROW_WIDE) \
    PLAIN(X, cuOccupancyMaxPotentialClusterSize, 0) PLAIN(X, cuPointerGetAttribute, 0) \
    PLAIN(X, cuPointerGetAttributes, 0) PLAIN(X, cuPointerSetAttribute, 0) \
    PLAIN_TWINS(X, cuStreamAttachMemAsync, 0) PLAIN_TWINS(X, cuStreamCopyAttributes, 0) \
    PLAIN(X, cuStreamCreate, 0) PLAIN(X, cuStreamCreateWithPriority, 0) \
    PLAIN_TWINS(X, cuStreamGetAttribute, 0) PLAIN_TWINS(X, cuStreamGetCaptureInfo, ROW_WIDE) \
    PLAIN_TWINS(X, cuStreamGetCtx, 0) PLAIN_TWINS(X, cuStreamGetCtx_v2, 0) \
    PLAIN_TWINS(X, cuStreamGetDevice, 0) PLAIN_TWINS(X, cuStreamGetFlags, 0) \
    PLAIN(X, cuStreamGetGreenCtx, 0) PLAIN_TWINS(X, cuStreamGetId, 0) \
    PLAIN_TWINS(X, cuStreamGetPriority, 0) PLAIN_TWINS(X, cuStreamIsCapturing, 0) \
    PLAIN_TWINS(X, cuStreamSetAttribute, 0) PLAIN_TWINS(X, cuStreamWaitEvent, 0) \
    PLAIN(X, cuSurfObjectCreate, 0) PLAIN(X, cuSurfObjectDestroy, 0) \
    PLAIN(X, cuSurfObjectGetResourceDesc, 0) PLAIN(X, cuTensorMapReplaceAddress, 0) \
    PLAIN(X, cuTexObjectCreate, 0) PLAIN(X, cuTexObjectDestroy, 0) \
    PLAIN(X, cuTexObjectGetResourceDesc, 0) PLAIN(X, cuTexObjectGetResourceViewDesc, 0) \
    PLAIN(X, cuTexObjectGetTextureDesc, 0)
// clang-format on

#endif

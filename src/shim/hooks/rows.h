/* Every hooked driver function. The exports, and the answers of dlsym and cuGetProcAddress, are all
 * made from this table. A handler's comment lists the arguments that the handler uses, with &
 * before one that receives a result. */
#ifndef CUSCRIBE_ROWS_H
#define CUSCRIBE_ROWS_H

#include "call.h"
#include "plain_rows.h"

/* A row's flags. ROW_PER_THREAD: stream 0 is the thread's own. ROW_WIDE: the call has more than six
 * parameters. ROW_LOOKUP: the call starts no recorder. ROW_SETS_UP: the handler may compile, load
 * or pin something of our own; see lifecycle_begin_setup(). */
enum { ROW_PER_THREAD = 1, ROW_WIDE = 2, ROW_LOOKUP = 4, ROW_SETS_UP = 8 };

/* ROW_STREAM(index) says which argument of a copy, a memset, an allocation or a free is its stream.
 * A row without that flag uses the default stream. */
#define ROW_STREAM(index) ((index) << 4 | ((index) > 5 ? ROW_WIDE : 0))
#define ROW_STREAM_INDEX(flags) ((flags) >> 4)

/* TWINS hooks a call, and its variant for programs built with a default stream per thread. */
#define TWINS(X, symbol, suffix, handler, flags) \
    X(symbol, handler, flags) X(symbol##suffix, handler, (flags) | ROW_PER_THREAD)

/* VERSIONS hooks a call whose first version, still in use, can be handled like its second. */
#define VERSIONS(X, symbol, handler) X(symbol, handler, 0) X(symbol##_v2, handler, 0)

/* X(symbol, handler, flags) */
// clang-format off
#define HOOK_ROWS(X) \
    X(cuGetProcAddress, on_get_address, ROW_LOOKUP) \
    X(cuGetProcAddress_v2, on_get_address, ROW_LOOKUP) \
    \
    X(cuCtxCreate, on_context_create, ROW_SETS_UP) \
    X(cuCtxCreate_v2, on_context_create, ROW_SETS_UP) \
    X(cuCtxCreate_v3, on_context_create, ROW_SETS_UP) \
    X(cuCtxCreate_v4, on_context_create, ROW_SETS_UP) \
    VERSIONS(X, cuCtxDestroy, on_context_destroy) \
    X(cuCtxAttach, on_context_attach, 0) \
    X(cuCtxDetach, on_context_detach, 0) \
    X(cuDevicePrimaryCtxRetain, on_primary_retain, ROW_SETS_UP) \
    VERSIONS(X, cuDevicePrimaryCtxRelease, on_primary_release) \
    VERSIONS(X, cuDevicePrimaryCtxReset, on_primary_reset) \
    X(cuGreenCtxCreate, on_green_create, 0) \
    X(cuGreenCtxDestroy, on_green_destroy, 0) \
    X(cuCtxSetLimit, on_set_limit, 0) \
    X(cuCtxGetLimit, on_get_limit, 0) \
    \
    X(cuModuleLoad, on_module_load_file, ROW_SETS_UP) \
    X(cuModuleLoadData, on_module_load, ROW_SETS_UP) \
    X(cuModuleLoadFatBinary, on_module_load_fatbin, ROW_SETS_UP) \
    X(cuModuleLoadDataEx, on_module_load_with_options, ROW_SETS_UP) \
    X(cuLibraryLoadData, on_library_load, ROW_WIDE | ROW_SETS_UP) \
    X(cuLibraryLoadFromFile, on_library_load_file, ROW_WIDE | ROW_SETS_UP) \
    X(cuModuleUnload, on_unload, ROW_SETS_UP) \
    X(cuLibraryUnload, on_unload, ROW_SETS_UP) \
    X(cuModuleGetFunction, on_module_function, ROW_SETS_UP) \
    X(cuLibraryGetKernel, on_library_kernel, 0) \
    X(cuLibraryGetModule, on_library_module, ROW_SETS_UP) \
    X(cuLibraryGetUnifiedFunction, on_unified_function, 0) \
    X(cuKernelGetFunction, on_kernel_function, 0) \
    \
    TWINS(X, cuLaunchKernel, _ptsz, on_launch, ROW_WIDE) \
    TWINS(X, cuLaunchCooperativeKernel, _ptsz, on_launch_cooperative, ROW_WIDE) \
    TWINS(X, cuLaunchKernelEx, _ptsz, on_launch_configured, 0) \
    TWINS(X, cuStreamAddCallback, _ptsz, on_callback, 0) \
    TWINS(X, cuLaunchHostFunc, _ptsz, on_callback, 0) \
    TWINS(X, cuLaunchHostFunc_v2, _ptsz, on_callback, 0) \
    \
    VERSIONS(X, cuStreamDestroy, on_stream_destroy) \
    TWINS(X, cuStreamBeginCapture, _ptsz, on_capture_begin, 0) \
    TWINS(X, cuStreamBeginCapture_v2, _ptsz, on_capture_begin, 0) \
    TWINS(X, cuStreamBeginCaptureToGraph, _ptsz, on_capture_to_graph, 0) \
    TWINS(X, cuStreamBeginRecaptureToGraph, _ptsz, on_capture_begin, ROW_WIDE) \
    TWINS(X, cuStreamEndCapture, _ptsz, on_capture_end, 0) \
    \
    VERSIONS(X, cuGraphInstantiate, on_instantiate) \
    X(cuGraphInstantiateWithFlags, on_instantiate_with_flags, 0) \
    TWINS(X, cuGraphInstantiateWithParams, _ptsz, on_instantiate_with_parameters, 0) \
    X(cuGraphExecDestroy, on_graph_destroy, 0) \
    VERSIONS(X, cuGraphExecUpdate, on_graph_update) \
    X(cuGraphExecChildGraphNodeSetParams, on_set_child, 0) \
    X(cuGraphExecKernelNodeSetParams, on_set_kernel, 0) \
    X(cuGraphExecKernelNodeSetParams_v2, on_set_kernel_v2, 0) \
    X(cuGraphExecNodeSetParams, on_set_node, 0) \
    X(cuGraphExecMemcpyNodeSetParams, on_set_transfer, 0) \
    X(cuGraphExecMemsetNodeSetParams, on_set_transfer, 0) \
    X(cuGraphNodeSetEnabled, on_set_enabled, 0) \
    TWINS(X, cuGraphLaunch, _ptsz, on_replay, 0) \
    \
    X(cuGraphAddBatchMemOpNode, on_add_plain_node, 0) \
    X(cuGraphAddChildGraphNode, on_add_plain_node, 0) \
    X(cuGraphAddEmptyNode, on_add_plain_node, 0) \
    X(cuGraphAddEventRecordNode, on_add_plain_node, 0) \
    X(cuGraphAddEventWaitNode, on_add_plain_node, 0) \
    X(cuGraphAddExternalSemaphoresSignalNode, on_add_plain_node, 0) \
    X(cuGraphAddExternalSemaphoresWaitNode, on_add_plain_node, 0) \
    X(cuGraphAddHostNode, on_add_plain_node, 0) \
    X(cuGraphAddKernelNode, on_add_plain_node, 0) \
    X(cuGraphAddKernelNode_v2, on_add_plain_node, 0) \
    X(cuGraphAddMemFreeNode, on_add_plain_node, 0) \
    X(cuGraphAddMemcpyNode, on_add_plain_node, 0) \
    X(cuGraphAddMemsetNode, on_add_plain_node, 0) \
    X(cuGraphDestroyNode, on_destroy_node, 0) \
    X(cuGraphAddDependencies, on_change_edges, 0) \
    X(cuGraphAddDependencies_v2, on_change_edges_v2, 0) \
    X(cuGraphRemoveDependencies, on_change_edges, 0) \
    X(cuGraphRemoveDependencies_v2, on_change_edges_v2, 0) \
    TWINS(X, cuStreamUpdateCaptureDependencies, _ptsz, on_set_capture_nodes, 0) \
    TWINS(X, cuStreamUpdateCaptureDependencies_v2, _ptsz, on_set_capture_nodes_v2, 0) \
    TWINS(X, cuStreamGetCaptureInfo_v2, _ptsz, on_get_capture_nodes_v2, 0) \
    TWINS(X, cuStreamGetCaptureInfo_v3, _ptsz, on_get_capture_nodes_v3, ROW_WIDE) \
    X(cuGraphGetNodes, on_get_nodes, 0) \
    X(cuGraphGetRootNodes, on_get_roots, 0) \
    X(cuGraphGetEdges, on_get_edges, 0) \
    X(cuGraphGetEdges_v2, on_get_edges_v2, 0) \
    X(cuGraphNodeGetDependencies, on_get_dependencies, 0) \
    X(cuGraphNodeGetDependencies_v2, on_get_dependencies_v2, 0) \
    X(cuGraphNodeGetDependentNodes, on_get_dependents, 0) \
    X(cuGraphNodeGetDependentNodes_v2, on_get_dependents_v2, 0) \
    \
    TWINS(X, cuEventRecord, _ptsz, on_event_record, 0) \
    TWINS(X, cuEventRecordWithFlags, _ptsz, on_event_record, 0) \
    VERSIONS(X, cuEventDestroy, on_event_destroy) \
    X(cuEventSynchronize, on_event_wait, 0) \
    X(cuEventQuery, on_event_query, 0) \
    X(cuCtxSynchronize, on_context_wait, 0) \
    X(cuCtxSynchronize_v2, on_context_wait_v2, 0) \
    TWINS(X, cuStreamSynchronize, _ptsz, on_stream_wait, 0) \
    TWINS(X, cuStreamQuery, _ptsz, on_stream_query, 0) \
    \
    TWINS(X, cuMemcpy, _ptds, on_copy, 0) \
    TWINS(X, cuMemcpyAsync, _ptsz, on_copy, ROW_STREAM(3)) \
    TWINS(X, cuMemcpyDtoH_v2, _ptds, on_copy_to_host, 0) \
    TWINS(X, cuMemcpyDtoHAsync_v2, _ptsz, on_copy_to_host, ROW_STREAM(3)) \
    TWINS(X, cuMemcpyHtoD_v2, _ptds, on_copy_from_host, 0) \
    TWINS(X, cuMemcpyHtoDAsync_v2, _ptsz, on_copy_from_host, ROW_STREAM(3)) \
    TWINS(X, cuMemcpyDtoD_v2, _ptds, on_copy_on_device, 0) \
    TWINS(X, cuMemcpyDtoDAsync_v2, _ptsz, on_copy_on_device, ROW_STREAM(3)) \
    TWINS(X, cuMemcpyDtoA_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpyAtoD_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpyHtoA_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpyAtoH_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpyAtoA_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpy2D_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpy2DUnaligned_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpy3D_v2, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpyPeer, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpy3DPeer, _ptds, on_other_copy, 0) \
    TWINS(X, cuMemcpyHtoAAsync_v2, _ptsz, on_other_copy, ROW_STREAM(4)) \
    TWINS(X, cuMemcpyAtoHAsync_v2, _ptsz, on_other_copy, ROW_STREAM(4)) \
    TWINS(X, cuMemcpyPeerAsync, _ptsz, on_other_copy, ROW_STREAM(5)) \
    TWINS(X, cuMemcpyBatchAsync, _ptsz, on_other_copy, ROW_STREAM(8)) \
    TWINS(X, cuMemcpyBatchAsync_v2, _ptsz, on_other_copy, ROW_STREAM(7)) \
    TWINS(X, cuMemcpy2DAsync_v2, _ptsz, on_other_copy, ROW_STREAM(1)) \
    TWINS(X, cuMemcpy3DAsync_v2, _ptsz, on_other_copy, ROW_STREAM(1)) \
    TWINS(X, cuMemcpy3DPeerAsync, _ptsz, on_other_copy, ROW_STREAM(1)) \
    TWINS(X, cuMemcpy3DBatchAsync, _ptsz, on_other_copy, ROW_STREAM(4)) \
    TWINS(X, cuMemcpy3DBatchAsync_v2, _ptsz, on_other_copy, ROW_STREAM(3)) \
    TWINS(X, cuMemsetD8_v2, _ptds, on_memset_8, 0) \
    TWINS(X, cuMemsetD8Async, _ptsz, on_memset_8, ROW_STREAM(3)) \
    TWINS(X, cuMemsetD2D8_v2, _ptds, on_other_memset, 0) \
    TWINS(X, cuMemsetD2D8Async, _ptsz, on_other_memset, ROW_STREAM(5)) \
    TWINS(X, cuMemsetD16_v2, _ptds, on_memset_16, 0) \
    TWINS(X, cuMemsetD16Async, _ptsz, on_memset_16, ROW_STREAM(3)) \
    TWINS(X, cuMemsetD2D16_v2, _ptds, on_other_memset, 0) \
    TWINS(X, cuMemsetD2D16Async, _ptsz, on_other_memset, ROW_STREAM(5)) \
    TWINS(X, cuMemsetD32_v2, _ptds, on_memset_32, 0) \
    TWINS(X, cuMemsetD32Async, _ptsz, on_memset_32, ROW_STREAM(3)) \
    TWINS(X, cuMemsetD2D32_v2, _ptds, on_other_memset, 0) \
    TWINS(X, cuMemsetD2D32Async, _ptsz, on_other_memset, ROW_STREAM(5)) \
    TWINS(X, cuStreamWriteValue32, _ptsz, on_write_value, 0) \
    TWINS(X, cuStreamWriteValue32_v2, _ptsz, on_write_value, 0) \
    TWINS(X, cuStreamWriteValue64, _ptsz, on_write_value, 0) \
    TWINS(X, cuStreamWriteValue64_v2, _ptsz, on_write_value, 0) \
    TWINS(X, cuStreamWaitValue32, _ptsz, on_wait_for_value, 0) \
    TWINS(X, cuStreamWaitValue32_v2, _ptsz, on_wait_for_value, 0) \
    TWINS(X, cuStreamWaitValue64, _ptsz, on_wait_for_value, 0) \
    TWINS(X, cuStreamWaitValue64_v2, _ptsz, on_wait_for_value, 0) \
    TWINS(X, cuStreamBatchMemOp, _ptsz, on_memory_operations, 0) \
    TWINS(X, cuStreamBatchMemOp_v2, _ptsz, on_memory_operations, 0) \
    TWINS(X, cuWaitExternalSemaphoresAsync, _ptsz, on_semaphores, 0) \
    TWINS(X, cuMemBatchDecompressAsync, _ptsz, on_other_copy, ROW_STREAM(4)) \
    \
    X(cuMemAlloc_v2, on_allocate, 0) \
    X(cuMemAllocPitch_v2, on_allocate_pitched, 0) \
    X(cuMemAllocManaged, on_allocate_managed, 0) \
    X(cuMemAllocHost_v2, on_allocate_pinned, 0) \
    X(cuMemHostAlloc, on_allocate_pinned, 0) \
    X(cuMemHostRegister_v2, on_register, 0) \
    X(cuMemMap, on_map, 0) \
    TWINS(X, cuMemAllocAsync, _ptsz, on_allocate_in_stream, ROW_STREAM(2)) \
    TWINS(X, cuMemAllocFromPoolAsync, _ptsz, on_allocate_in_stream, ROW_STREAM(3)) \
    X(cuGraphAddMemAllocNode, on_add_allocation_node, 0) \
    X(cuGraphAddNode, on_add_node, 0) \
    X(cuGraphAddNode_v2, on_add_node_v2, 0) \
    X(cuIpcOpenMemHandle, on_import, ROW_WIDE) \
    X(cuIpcOpenMemHandle_v2, on_import, ROW_WIDE) \
    X(cuMemPoolImportPointer, on_import, 0) \
    X(cuExternalMemoryGetMappedBuffer, on_import, 0) \
    X(cuGraphicsResourceGetMappedPointer_v2, on_import, 0) \
    X(cuMemHostGetDevicePointer_v2, on_device_pointer, 0) \
    X(cuModuleGetGlobal_v2, on_module_variable, 0) \
    X(cuLibraryGetGlobal, on_library_variable, 0) \
    X(cuLibraryGetManaged, on_library_variable, 0) \
    X(cuIpcGetMemHandle, on_export, 0) \
    X(cuMemExportToShareableHandle, on_export, 0) \
    X(cuMemPoolExportPointer, on_export, 0) \
    X(cuMemGetHandleForAddressRange, on_export, 0) \
    X(cuMemFree_v2, on_free, 0) \
    X(cuMemFreeHost, on_free, 0) \
    X(cuMemHostUnregister, on_free, 0) \
    TWINS(X, cuMemFreeAsync, _ptsz, on_free_in_stream, ROW_STREAM(1)) \
    X(cuMemUnmap, on_unmap, 0) \
    X(cuMemSetAccess, on_set_access, 0) \
    \
    X(cuIpcCloseMemHandle, on_possible_flush, 0) \
    X(cuArrayDestroy, on_flush_point, 0) \
    X(cuMipmappedArrayDestroy, on_flush_point, 0) \
    X(cuCtxEnablePeerAccess, on_possible_flush, 0) \
    X(cuCtxDisablePeerAccess, on_possible_flush, 0) \
    \
    PLAIN_ROWS(X)
// clang-format on

// NOLINTBEGIN(readability-redundant-declaration): rows share handlers.
#define DECLARE_HANDLER(symbol, name, flags) handler name;
HOOK_ROWS(DECLARE_HANDLER)
// NOLINTEND(readability-redundant-declaration)

#endif

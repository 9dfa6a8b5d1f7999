/* Device memory is the process's own. */
#include "internal.h"

struct pinned {
    struct pinned *next;
    char *start;
    size_t size;
};

static struct pinned *pinned_ranges;

static struct pinned **find_pinned(const void *memory)
{
    struct pinned **link = &pinned_ranges;
    while (*link && (uintptr_t)memory - (uintptr_t)(*link)->start >= (*link)->size)
        link = &(*link)->next;
    return link;
}

CUresult cuMemHostRegister_v2(void *memory, size_t size, unsigned flags)
{
    ENTER_CONTEXT(context);
    TRY(check_capture(NULL));
    if (has_quirk("no-pinning") || (size > 2 << 20 && has_quirk("scarce-pins")))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct pinned *range = allocate(sizeof *range);
    *range = (struct pinned){pinned_ranges, memory, size};
    pinned_ranges = range;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *memory)
{
    ENTER();
    struct pinned **link = find_pinned(memory);
    struct pinned *range = *link;
    if (!range)
        return CUDA_ERROR_INVALID_VALUE;
    *link = range->next;
    free(range);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *memory, unsigned flags)
{
    ENTER_CONTEXT(context);
    *address = (uintptr_t)memory;
    return *find_pinned(memory) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
    ENTER_STREAM(stream);
    submit(stream,
           (struct work){.kind = WORK_FILL, .to = (void *)to, .argument = value, .size = size},
           NULL);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory)
{
    return cuCtxSynchronize_v2(NULL);
}

CUresult cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, uint64_t value,
                                 unsigned flags)
{
    ENTER_STREAM(stream);
    if (has_quirk("no-stream-writes"))
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(stream->capture ? check_capture(stream) : CUDA_SUCCESS);
    enqueue(stream, (struct work){.kind = WORK_WRITE, .to = (void *)address, .argument = value});
    return CUDA_SUCCESS;
}

/* Pageable memory is read before the call returns; pinned memory when the copy's turn comes. */
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    ENTER_STREAM(stream);
    struct work copy = {.kind = WORK_COPY, .to = (void *)to, .from = from, .size = size};
    if (!*find_pinned(from) && !stream->capture)
        copy.from = copy.staging = memcpy(allocate(size), from, size);
    submit(stream, copy, NULL);
    return CUDA_SUCCESS;
}

static CUresult copy_to_host(void *to, CUdeviceptr from, size_t size, CUstream stream, bool waits)
{
    ENTER();
    TRY(resolve_stream(&stream));
    waits |= !*find_pinned(to) && !stream->capture;
    TRY(waits ? check_capture(stream) : check_context(stream->context));
    submit(stream, (struct work){.kind = WORK_COPY, .to = to, .from = (void *)from, .size = size},
           NULL);
    return waits ? synchronize(moment(stream->context, stream)) : CUDA_SUCCESS;
}

FORWARD(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream stream),
        copy_to_host(to, from, size, stream, false))
FORWARD(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t size),
        copy_to_host(to, from, size, NULL, true))
FORWARD(cuMemcpyDtoH_v2_ptds, (void *to, CUdeviceptr from, size_t size),
        copy_to_host(to, from, size, per_thread(NULL), true))

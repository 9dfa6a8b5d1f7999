/* Device memory is the process's own. Once freed, its addresses are never used again. */
#include <sys/mman.h>

#include "internal.h"

struct pinned {
    struct pinned *next;
    char *start;
    size_t size;
    CUcontext context;
};

static struct pinned *pinned_ranges;

static struct pinned **find_pinned(const void *memory)
{
    struct pinned **link = &pinned_ranges;
    while (*link && (uintptr_t)memory - (uintptr_t)(*link)->start >= (*link)->size)
        link = &(*link)->next;
    return link;
}

/* Of device memory. */
struct range {
    struct range *next;
    char *start;
    size_t size;
    CUcontext context; /* NULL for mapped and pooled memory. */
    bool has_vanished;
};

static struct range *device_ranges; /* The newest first, so that a mapping hides older ones. */

static struct range *find_range(const void *address)
{
    struct range *range = device_ranges;
    while (range && (uintptr_t)address - (uintptr_t)range->start >= range->size)
        range = range->next;
    return range;
}

static void add_range(CUdeviceptr start, size_t size, CUcontext context, bool has_vanished)
{
    struct range *range = allocate(sizeof *range);
    *range = (struct range){device_ranges, (char *)start, size, context, has_vanished};
    device_ranges = range;
}

static CUresult reserve(CUdeviceptr *address, size_t size, CUcontext context, bool has_vanished)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    *address = (uintptr_t)start;
    add_range(*address, size, context, has_vanished);
    return CUDA_SUCCESS;
}

bool has_vanished(const void *address)
{
    const struct range *range = find_range(address);
    return range && range->has_vanished;
}

bool is_readable(const char *start, size_t size)
{
    pthread_mutex_lock(&driver_lock);
    const struct range *first = find_range(start), *last = find_range(start + size - 1);
    bool is_live = first && last && !first->has_vanished && !last->has_vanished;
    pthread_mutex_unlock(&driver_lock);
    return is_live;
}

void vanish(const void *address)
{
    struct range *range = find_range(address);
    range->has_vanished = true;
    madvise(range->start, range->size, MADV_DONTNEED);
}

static CUresult check_allocated(CUdeviceptr address)
{
    const struct range *range = find_range((void *)address);
    return range && !range->has_vanished ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    ENTER_CONTEXT(context);
    TRY(check_capture(NULL));
    return reserve(address, size, context, false);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element)
{
    *pitch = (width + 511) / 512 * 512;
    return cuMemAlloc_v2(address, *pitch * height);
}

FORWARD(cuMemAllocManaged, (CUdeviceptr * address, size_t size, unsigned flags),
        cuMemAlloc_v2(address, size))
FORWARD(cuMemHostAlloc, (void **memory, size_t size, unsigned flags),
        cuMemAlloc_v2((CUdeviceptr *)memory, size))

CUresult cuIpcGetMemHandle(struct ipc_handle *handle, CUdeviceptr address)
{
    ENTER();
    TRY(check_allocated(address));
    size_t size = find_range((void *)address)->size;
    *handle = (struct ipc_handle){address, size, .check = address + size};
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, struct ipc_handle handle, unsigned flags)
{
    ENTER_CONTEXT(context);
    if (handle.check != handle.address + handle.size || flags != 1)
        return CUDA_ERROR_INVALID_VALUE;
    add_range(*address = handle.address, handle.size, context, false);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER_CONTEXT(context);
    TRY(check_capture(NULL));
    TRY(check_allocated(address));
    TRY(synchronize(moment(context, NULL)));
    vanish((void *)address);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    ENTER_STREAM(stream);
    return reserve(address, size, NULL, false);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER_STREAM(stream);
    TRY(check_allocated(address));
    enqueue(stream, (struct work){.kind = WORK_FREE, .to = (void *)address});
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                             CUdeviceptr wanted, unsigned long long flags)
{
    ENTER();
    return reserve(address, size, NULL, true);
}

CUresult cuMemCreate(unsigned long long *handle, size_t size, const void *properties,
                     unsigned long long flags)
{
    ENTER();
    *handle = 1;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, unsigned long long handle,
                  unsigned long long flags)
{
    ENTER();
    if (!has_vanished((void *)address))
        return CUDA_ERROR_INVALID_VALUE;
    add_range(address, size, NULL, false);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const void *access, size_t count)
{
    ENTER();
    return check_allocated(address);
}

CUresult cuMemGetAccess(unsigned long long *flags, const int location[2], CUdeviceptr address)
{
    enum { READ_AND_WRITE = 3 };
    ENTER();
    *flags = READ_AND_WRITE;
    return check_allocated(address);
}

/* Does not wait for the work that uses the memory. */
CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    ENTER();
    TRY(check_allocated(address));
    vanish((void *)address);
    return CUDA_SUCCESS;
}

/* An address that the driver does not know gives zeroes. */
CUresult cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr address)
{
    enum { HOST = 1, DEVICE = 2 };
    ENTER();
    const struct pinned *pinned = *find_pinned((void *)address);
    struct range range = {0};
    unsigned type = 0;
    if (pinned) {
        range = (struct range){
            .start = pinned->start, .size = pinned->size, .context = pinned->context};
        type = HOST;
    } else if (!check_allocated(address)) {
        range = *find_range((void *)address);
        type = DEVICE;
    }
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == ASK_CONTEXT)
            *(CUcontext *)values[i] = range.context;
        else if (attributes[i] == ASK_MEMORY_TYPE)
            *(unsigned *)values[i] = type;
        else if (attributes[i] == ASK_IS_MANAGED || attributes[i] == ASK_DEVICE_ORDINAL)
            *(int *)values[i] = 0;
        else if (attributes[i] == ASK_RANGE_START)
            *(CUdeviceptr *)values[i] = (uintptr_t)range.start;
        else if (attributes[i] == ASK_RANGE_SIZE)
            *(size_t *)values[i] = range.size;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *memory, size_t size, unsigned flags)
{
    ENTER_CONTEXT(context);
    TRY(check_capture(NULL));
    if (has_quirk("no-pinning") || (size > 2 << 20 && has_quirk("scarce-pins")))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct pinned *range = allocate(sizeof *range);
    *range = (struct pinned){pinned_ranges, memory, size, context};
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

static CUresult fill(CUdeviceptr to, uint32_t value, size_t size, CUstream stream)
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

/* Takes only writes of 64 bits. */
CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count, struct memory_operation *operations,
                               unsigned flags)
{
    ENTER_STREAM(stream);
    for (const struct memory_operation *each = operations; each < operations + count; each++)
        enqueue(stream, (struct work){.kind = WORK_WRITE,
                                      .to = (void *)each->address,
                                      .argument = each->rest[0]});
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

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER_STREAM(stream);
    submit(stream,
           (struct work){.kind = WORK_COPY, .to = (void *)to, .from = (void *)from, .size = size},
           NULL);
    return CUDA_SUCCESS;
}

static bool is_on_device(CUdeviceptr address)
{
    pthread_mutex_lock(&driver_lock);
    bool is_found = find_range((void *)address);
    pthread_mutex_unlock(&driver_lock);
    return is_found;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    if (!is_on_device(to))
        return copy_to_host((void *)to, from, size, stream, false);
    return is_on_device(from) ? cuMemcpyDtoDAsync_v2(to, from, size, stream)
                              : cuMemcpyHtoDAsync_v2(to, (void *)from, size, stream);
}

FORWARD(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t size, CUstream stream),
        fill(to, value * 0x01010101U, size, stream))
FORWARD(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
        fill(to, value, 4 * count, stream))
FORWARD(cuMemsetD8_v2, (CUdeviceptr to, unsigned char value, size_t size),
        cuMemsetD8Async(to, value, size, NULL))
FORWARD(cuMemsetD8Async_ptsz, (CUdeviceptr to, unsigned char value, size_t size, CUstream stream),
        cuMemsetD8Async(to, value, size, per_thread(stream)))
FORWARD(cuMemsetD32Async_ptsz, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
        cuMemsetD32Async(to, value, count, per_thread(stream)))
FORWARD(cuMemcpyAsync_ptsz, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
        cuMemcpyAsync(to, from, size, per_thread(stream)))
FORWARD(cuMemcpyDtoDAsync_v2_ptsz, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
        cuMemcpyDtoDAsync_v2(to, from, size, per_thread(stream)))
FORWARD(cuMemcpyHtoDAsync_v2_ptsz, (CUdeviceptr to, const void *from, size_t size, CUstream stream),
        cuMemcpyHtoDAsync_v2(to, from, size, per_thread(stream)))
FORWARD(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream stream),
        copy_to_host(to, from, size, stream, false))
FORWARD(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t size),
        copy_to_host(to, from, size, NULL, true))
FORWARD(cuMemcpyDtoH_v2_ptds, (void *to, CUdeviceptr from, size_t size),
        copy_to_host(to, from, size, per_thread(NULL), true))

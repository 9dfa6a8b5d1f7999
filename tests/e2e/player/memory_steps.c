/* Steps on memory. They use what was allocated last, or else bytes that the driver does not know.
 */
#include "player.h"

enum { SIZE = 64, COPIED = SIZE / 2 };

static char unknown[SIZE];
static CUdeviceptr allocated;
static enum { PLAIN, MAPPED, POOLED } kind;

static CUdeviceptr memory(void)
{
    return allocated ? allocated : (uintptr_t)unknown;
}

/* allocate [plain|mapped|pooled] */
STEP(allocate)
{
    unsigned long long handle;
    kind = is(words.at[0], "mapped") ? MAPPED : is(words.at[0], "pooled") ? POOLED : PLAIN;
    if (kind == PLAIN)
        CU(cuMemAlloc_v2, &allocated, SIZE);
    else if (kind == POOLED)
        CU(cuMemAllocAsync, &allocated, SIZE, current_stream);
    else if (CU(cuMemAddressReserve, &allocated, SIZE, 0, 0, 0) &&
             CU(cuMemCreate, &handle, SIZE, NULL, 0) && CU(cuMemMap, allocated, SIZE, 0, handle, 0))
        CU(cuMemSetAccess, allocated, SIZE, NULL, 1);
}

/* Plain memory goes once all work is done, mapped memory at once, pooled memory in stream order. */
STEP(free)
{
    if (kind == PLAIN)
        CU(cuMemFree_v2, allocated);
    else if (kind == MAPPED)
        CU(cuMemUnmap, allocated, SIZE);
    else
        CU(cuMemFreeAsync, allocated, current_stream);
}

/* memset [words|legacy] */
STEP(memset)
{
    if (is(words.at[0], "words"))
        CU(cuMemsetD32Async, memory(), 0, 1, current_stream);
    else if (is(words.at[0], "legacy"))
        CU(cuMemsetD8_v2, memory(), 0, 1);
    else
        CU(cuMemsetD8Async, memory(), 0, 1, current_stream);
}

STEP(upload)
{
    CU(cuMemcpyHtoDAsync_v2, memory(), "", 1, current_stream);
}

/* copy [unified] */
STEP(copy)
{
    if (is(words.at[0], "unified"))
        CU(cuMemcpyAsync, memory(), memory() + COPIED, COPIED, current_stream);
    else
        CU(cuMemcpyDtoDAsync_v2, memory(), memory() + COPIED, COPIED, current_stream);
}

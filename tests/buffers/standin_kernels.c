/* The kernels of kernels.cu, for the stand-in. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "orders.h"
#include "standin.h"
#include "support/fake_cubin.h"

static void obey(const struct gpu *gpu, uint64_t argument)
{
    const struct poke_orders *own = (const struct poke_orders *)argument;
    for (uint64_t i = 0; i < own->count * own->size; i++)
        ((char *)own->address)[i] = (char)(own->bits >> 8 * (i % own->size));
    for (uint64_t end = clock_now() + own->milliseconds * MILLISECOND; clock_now() < end;)
        gpu->pause();
    if (own->faults)
        gpu->fault(CUDA_ERROR_ILLEGAL_ADDRESS);
}

KERNEL(look)
{
    obey(gpu, argument);
}

KERNEL(poke)
{
    obey(gpu, argument);
}

KERNEL(talk)
{
    obey(gpu, argument);
    gpu->printf("talk\n");
}

KERNEL(packed)
{
    obey(gpu, argument);
}

const void *standin_kernels(bool talks);

/* With TRITON_CACHE_DIR, the cubin is saved there, as Triton would have saved it. */
const void *standin_kernels(bool talks)
{
    static const unsigned usual[] = {8, 8, 4}, with_struct[] = {8, 16, 4};
    static const struct fake_function kernels[] = {
        {"look", .is_kernel = true},
        {"poke", .is_kernel = true},
        {"packed", .is_kernel = true},
        {"talk", {"vprintf"}, .is_kernel = true},
    };
    static struct buffer cubin;
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        standinDeclare(kernels[i].name, 3, i == 2 ? with_struct : usual);
    fake_cubin(&cubin, STANDIN_SM, kernels, sizeof kernels / sizeof *kernels - !talks);
    char path[PATH_MAX];
    const char *cache = getenv("TRITON_CACHE_DIR");
    snprintf(path, sizeof path, "%s/key/look.cubin", cache ? cache : "");
    FILE *file = cache ? fopen(path, "wb") : NULL;
    if (file) {
        fwrite(cubin.data, cubin.size, 1, file);
        fclose(file);
    }
    return cubin.data;
}

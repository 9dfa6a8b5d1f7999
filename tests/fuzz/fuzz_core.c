/* Takes the input for a core dump of the driver's. */
#include <assert.h>

#include "fuzz.h"
#include "symbols/core_dump.h"

void make_seeds(void)
{
    add_sample_seeds("tests/samples/cores/*.core.gz", 1 << 20);
}

/* Reads each string to its end, for the sanitizer to judge. */
static void check_stop(void *bytes_read, const struct core_stop *stop)
{
    const char *texts[] = {stop->kernel, stop->place.function,
                           stop->place.chain.count ? stop->place.chain.places[0].path : NULL};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        *(volatile size_t *)bytes_read += texts[i] ? strlen(texts[i]) : 0;
    assert(!stop->place.chain.count || (stop->place.function && stop->place.chain.places[0].line));
    assert(stop->has_block || !stop->has_thread);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *problem;
    struct core_dump *dump = core_dump_open((struct span){(const char *)data, size}, &problem);
    assert(!dump == !!problem);
    if (!dump)
        return 0;
    size_t bytes_read = 0;
    struct core_fault fault;
    if (core_dump_fault(dump, &fault))
        check_stop(&bytes_read, &fault.stop);
    core_dump_stops(dump, check_stop, &bytes_read);
    core_dump_close(dump);
    return 0;
}

/* Replaces src/protocol/timing.c in the test builds: it divides the long time limits by the factor
 * in CUSCRIBE_TEST_HASTE, so that a test need not wait them out. */
#include <stdatomic.h>
#include <stdlib.h>

#include "protocol/timing.h"

uint64_t timing_seconds(unsigned seconds)
{
    static _Atomic uint64_t haste;
    if (!haste) {
        const char *value = getenv("CUSCRIBE_TEST_HASTE");
        uint64_t factor = value ? strtoull(value, NULL, 10) : 1;
        haste = factor ? factor : 1;
    }
    return seconds * SECOND / haste;
}

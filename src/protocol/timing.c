#include "timing.h"

/* This function has a file to itself so that the test build can link tests/support/haste.c in its
 * place. */
uint64_t timing_seconds(unsigned seconds)
{
    return seconds * SECOND;
}

/* Finds a kernel's declaration in Triton's cache, where each compilation has a folder with
 * KERNEL.cubin and KERNEL.ttir. The cubin itself names no parameter. */
#ifndef CUSCRIBE_SYMBOLS_TRITON_CACHE_H
#define CUSCRIBE_SYMBOLS_TRITON_CACHE_H

#include "base/table.h"

/* What has been looked up so far. A zeroed struct is ready for use. */
struct triton_cache {
    struct table heads; /* By cubin and kernel; an empty text where none was found. */
    /* When the current SEARCH_PERIOD began, and how long its searches have taken. That time is
     * limited, since a crashed application waits for them. */
    uint64_t period_start, time_spent;
};

/* The line that declares `kernel`, in the .ttir beside the cubin that has this `size` and this
 * table_hash(). NULL if there is none, or the search took too long. `cache` owns the text. */
const char *triton_cache_find(struct triton_cache *cache, const char *folder, const char *kernel,
                              uint64_t hash, uint64_t size);

#endif

/* The ranks of a job that have no log among those being read. */
#ifndef CUSCRIBE_QUERY_CHECK_MISSING_RANKS_H
#define CUSCRIBE_QUERY_CHECK_MISSING_RANKS_H

#include "base/words.h"
#include "log/read/reader.h"

/* A run that lacks ranks. */
struct partial_run {
    struct span id;
    uint64_t ranks;            /* How many its launcher started. */
    uint64_t missing;          /* How many are in `gaps`. */
    uint64_t unranked;         /* Its logs that have no rank, and so may be of the missing ones. */
    bool is_unrecorded;        /* All its logs are of ranks that were not seen to use CUDA. */
    VECTOR(struct range) gaps; /* In rising order. */
};

struct missing_ranks {
    VECTOR(struct partial_run) runs;
    uint64_t total;
};

/* Looks for the ranks that log_reader_wanted_ranks() gives. The result must not outlast `logs`.
 * NULL if memory ran out. */
struct missing_ranks *missing_ranks_find(const struct log_reader *logs);
void missing_ranks_free(struct missing_ranks *missing);

/* Such as `no log of ranks 2,5-7 of 8`. A long list is cut short. */
struct words missing_ranks_words(const struct partial_run *run);

#endif

/* The application's allocations, live and lately freed, and what each was to a given launch. */
#ifndef CUSCRIBE_RECORDER_LEDGER_ALLOCATIONS_H
#define CUSCRIBE_RECORDER_LEDGER_ALLOCATIONS_H

#include <sys/queue.h>

#include "base/table.h"
#include "events.h"

/* Past either bound the oldest is forgotten, and its addresses are unknown. Live allocations can
 * pile up where the shim does not see them end, as with a graph's. */
enum { MOST_FREED = 16384, MOST_LIVE = 1 << 20 };

TAILQ_HEAD(allocation_list, allocation);

/* A zeroed struct is empty. */
struct allocations {
    void *by_address;             /* The live ones, which never overlap, in a tree of <search.h>. */
    struct allocation_list live;  /* Oldest first. */
    struct allocation_list freed; /* In the order of their ends. */
    size_t live_count, freed_count;
    struct table queued;      /* For each stream, the frees that are not proved to have run. */
    uint64_t lowest, highest; /* No allocation was ever outside these addresses. */
    bool has_gaps;            /* An event was missed or could not be stored: nothing is known. */
};

/* In each of these, `number` is that of the event. */
void allocations_add(struct allocations *all, const struct event_allocation *event,
                     uint64_t number);
void allocations_free(struct allocations *all, const struct event_free *event, uint64_t number);
void allocations_sync(struct allocations *all, const struct event_sync *event, uint64_t number);
void allocations_end_stream(struct allocations *all, struct stream_place stream, uint64_t number);
void allocations_end_context(struct allocations *all, uint32_t context, uint64_t number,
                             uint64_t time);

void allocations_clear(struct allocations *all);

/* A launch call, which lies between events `begun` and `posted`. */
struct launch_moment {
    uint64_t begun, posted;
    struct stream_place stream;
};

/* What an allocation was when a launch ran. Only the first two are sure. */
enum memory_state {
    STATE_LIVE,
    STATE_FREED,
    STATE_FREED_LATER, /* After the launch call, by a free that need not wait for the launch. */
    STATE_FREE_QUEUED, /* Before the launch call, in another stream, and not proved to have run. */
    STATE_REUSED,      /* Freed before the launch call, and allocated again after it. */
};

struct memory_place {
    uint64_t base, size; /* `size` is 0 if no allocation is known. */
    enum memory_kind kind;
    enum memory_state state;
    uint64_t freed_time; /* By clock_now(), unless the state is STATE_LIVE. */
};

/* The latest allocation before `launch` that overlaps `size` bytes at `address`. */
struct memory_place allocations_find(const struct allocations *all, uint64_t address, uint64_t size,
                                     const struct launch_moment *launch);

#endif

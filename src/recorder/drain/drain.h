/* Empties one context's ring into the output. */
#ifndef CUSCRIBE_DRAIN_H
#define CUSCRIBE_DRAIN_H

#include "attribution.h"
#include "gaps.h"

struct drain {
    struct drain *next;
    struct source source;
    struct attribution attribution;
    struct gaps gaps;
    uint64_t clock_offset;
    uint64_t newest_time; /* Of the last record taken, as the log counts it. */
    struct buffer lane;
    bool is_waiting; /* The next record is finished, and waits for news. */
    bool overflowed_profiler;
    bool is_warm;
    uint64_t barrier_limit; /* For barriers.c. */
};

/* NULL if the ring cannot be attached. */
struct drain *drain_new(struct sink *sink, struct context *context, const struct event_ring *event);

/* Maps the ring's pages, once a module is bound to it. True the one time that it does. */
bool drain_warm_up(struct drain *drain);

/* The context's launches must have been retired. */
void drain_free(struct drain *drain);

/* Takes a bounded number of records, or steps over destroyed ones. The caller reads the events
 * before each call. Returns whether another call is worth making at once. */
bool drain_some(struct drain *drain, bool application_is_gone);

/* Takes all that is finished, and waits for nothing. With `gpu_has_stopped`, it also counts what is
 * unfinished as lost. */
void drain_all(struct drain *drain, bool gpu_has_stopped);

/* Notes the calls that the device has counted as dropped since last time. */
void drain_report_drops(struct drain *drain);

#endif

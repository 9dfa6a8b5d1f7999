/* Empties one context's ring into the output: finds the site and the launch of each record, and
 * counts the calls whose records were dropped or destroyed. */
#ifndef CUSCRIBE_DRAIN_H
#define CUSCRIBE_DRAIN_H

#include "sink.h"
#include "sites.h"

/* The state kept while the ring's next record waits to learn its launch. */
struct attribution {
    struct watchdog news;   /* How long nothing has arrived that could settle the record. */
    uint64_t scanned_until; /* The ring position that scan_ahead() has reached. */
    struct buffer copy;
};

/* The state for telling a record that is still being written from one that is destroyed. */
struct gaps {
    uint64_t final_head; /* The device's head of the ring, read while the GPU was idle. */
    bool has_final_head; /* `final_head` is set, and nothing that can print was launched since. */
    bool gpu_has_stopped;
    struct watchdog watchdog; /* How long the ring has stood at an unreadable record. */
    struct watchdog proof;    /* How long that record has been proved destroyed. */
    uint64_t proven_until;    /* No warp is writing a record before this ring position. */
    uint64_t reported_losses[LOSS_SLOTS + 1][LOSS_KINDS];
};

struct drain {
    LIST_ENTRY(drain) link;
    struct sink *sink;
    struct context *context;
    struct ring_reader reader;
    struct sites sites;
    /* Until a module is bound, few of the ring's pages exist, and a scan would fault in the
     * rest. */
    bool has_had_module;

    /* Ring positions: records before `seen_until` were seen to be finished, and those before
     * `announced_until` were seen before the events were last read. The shim posts a launch before
     * it can print, so the launches of the latter are all in the ledger. */
    uint64_t seen_until;
    uint64_t announced_until;

    struct attribution attribution;
    struct gaps gaps;
    uint64_t clock_offset;
    uint64_t newest_time; /* The log time of the last record taken. */
    struct buffer lane;
    /* The next record is finished, but its launch needs later events or records. */
    bool is_waiting;
    bool overflowed_profiler;
    bool is_warm;
    /* Barriers wait until the ring is read to this position; 0 if they need not wait. */
    uint64_t barrier_limit;
};

/* NULL if the ring cannot be attached. */
struct drain *drain_new(struct sink *sink, struct context *context, const struct event_ring *event);

/* Maps the ring's pages once a module is bound to it. Returns true on the one call that does so. */
bool drain_warm_up(struct drain *drain);

/* The context's launches must have been retired. */
void drain_free(struct drain *drain);

/* Takes a bounded number of records, or steps over destroyed ones. The caller reads the events
 * before each call. Returns whether another call is worth making at once. */
bool drain_some(struct drain *drain, bool application_is_gone);

/* Takes all finished records, and waits for nothing. With `gpu_has_stopped`, it also counts the
 * unfinished ones as lost. */
void drain_all(struct drain *drain, bool gpu_has_stopped);

/* Whether the GPU is known to have reserved records that have not been taken. */
bool drain_expects_more(const struct drain *drain);

/* Whether the ring has stood at one unfinished record for more than GAP_TIMEOUT. */
bool drain_is_stuck(const struct drain *drain);

/* Gives up the driver's count of grid ids, warns the user, and asks the shim for markers. */
void drain_fall_back_to_markers(struct drain *drain);

/* Notes the calls that the device has dropped since the last report. */
void drain_report_drops(struct drain *drain);

#endif

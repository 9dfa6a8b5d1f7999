/*
 * The one owner of each launch's state and of the counts behind "every line is delivered or its
 * loss is reported". It reads no clock and writes no log: it is told facts, and returns what
 * follows.
 */
#ifndef CUSCRIBE_LEDGER_H
#define CUSCRIBE_LEDGER_H

#include "base/span.h"
#include "grids.h"
#include "stream.h"
#include "verdict/verdict.h"

struct context {
    struct context *next;
    uint32_t id;
    uint32_t device;
    uint64_t fifo;
    uint64_t stock_fifo;
    uint64_t period; /* See struct submission. */
    struct table streams;
    struct submission_list
        strays;           /* Grids that printed, and that the host was not seen to launch. */
    size_t printers;      /* Submissions by the host that can print and have not been retired. */
    size_t open_printers; /* Those of them that have not been handed out as ended. */
    const uint64_t *checkpoints;        /* CHECKPOINT_SLOTS words that the GPU writes, or NULL. */
    const struct fault_cursors *faults; /* Of the driver's fault queue, or NULL. */
    struct grids grids;
    uint64_t filtered_on_device;
    bool lacks_tally; /* The device may have run on since it told that. */
};

/* A zeroed struct with `kernels.globs` set is ready for use. Others only read the counts. */
struct ledger {
    struct kernels kernels;
    struct context *contexts;
    struct process_counts counts;
    uint64_t delivered; /* Calls that were taken from a ring and handed to the output. */
    uint64_t last_period;
    bool is_untracked; /* Events were missed, so launches can no longer be numbered. */
};

/* Contexts */

struct context *ledger_context(const struct ledger *ledger, uint32_t id);

/* Finds or makes it. NULL if memory ran out. */
struct context *ledger_open_context(struct ledger *ledger, const struct event_context *facts);

/* Its submissions must have been retired. `filters` tells that its device code leaves calls out. */
void ledger_close_context(struct ledger *ledger, struct context *context, bool filters);

void ledger_miss_events(struct ledger *ledger);

/* Beginnings. Whatever cannot be filed, for want of memory, counts as a missed event. */

void ledger_describe_graph(struct ledger *ledger, const struct event_graph *event,
                           struct span descriptions);

/* Numbers the launches. Returns NULL if it could not be filed. */
struct submission *ledger_submit(struct ledger *ledger, const struct event_launch *event,
                                 uint64_t number, struct facts facts);

/* Takes the driver's answer, and returns the submission that it is about, or NULL. */
struct submission *ledger_accept(struct ledger *ledger, const struct event_launched *event,
                                 uint64_t number);

/* Makes a launch for a grid id that has printed and has none. NULL if memory ran out. */
struct launch *ledger_add_stray(struct ledger *ledger, struct context *context, uint64_t grid_id,
                                struct kernel *kernel, enum origin origin, uint64_t time);

/* Ends. Submissions that can print go to `ended`, to be retired once their records are read. */

void ledger_refuse(const struct ledger *ledger, struct submission *submission,
                   struct submission_list *ended);
void ledger_sync(struct ledger *ledger, struct context *context, const struct event_sync *sync,
                 struct submission_list *ended);
void ledger_pass_stream(struct context *context, uint64_t stream, struct submission_list *ended);
void ledger_pass_checkpoints(struct context *context, struct submission_list *ended);

/* The handle may now be given to another stream, whose progress says nothing of this one's. */
void ledger_retire_stream(struct context *context, uint64_t stream, uint64_t number);

/* For a context that runs nothing more. Those that had not ended are counted as unfinished if
 * `is_cut_short`, which a fault's own report makes needless. */
void ledger_abandon(struct ledger *ledger, struct context *context, bool is_cut_short,
                    struct submission_list *ended);

/* Takes out the strays that have ended with the launches that made them, or are too many. */
void ledger_end_strays(struct context *context, struct submission_list *ended);

void ledger_retire(struct context *context, struct submission *submission);

/* Counts */

void ledger_count_delivered(struct ledger *ledger, struct launch *launch, uint64_t calls,
                            uint64_t fifo_slots);
void ledger_count_filtered(struct ledger *ledger, uint64_t calls);
void ledger_count_tally(struct ledger *ledger, struct context *context,
                        const struct event_counters *tally);

/* From now on the calls of later launches are filtered. `launch` is NULL if it is unknown. */
void ledger_stop_after(struct ledger *ledger, struct launch *launch);

/* Returns whether they count as lost. Those of a launch that is not wanted are filtered. */
bool ledger_count_lost(struct ledger *ledger, struct launch *launch, uint64_t calls);

enum incident {
    INCIDENT_FIFO_LINE,
    INCIDENT_ASSERT,
    INCIDENT_HANG,
    INCIDENT_CORE_DUMP,
    INCIDENT_FAILED_LOAD,
    INCIDENT_FAILED_LAUNCH,
    INCIDENT_MISSED_OUTPUT
};
void ledger_count(struct ledger *ledger, enum incident incident);
void ledger_count_error(struct ledger *ledger, const char *name);

/* What became of the calls that were delivered. */
struct output_counts {
    uint64_t unrendered_calls; /* For want of memory, as are the next. */
    uint64_t unrendered_fifo_lines;
    uint64_t cut_calls;
    uint64_t unechoed_bytes;
};

/* Once, at the end. */
void ledger_count_output(struct ledger *ledger, const struct output_counts *counts);
void ledger_count_file(struct ledger *ledger, uint64_t lines, uint64_t lost_lines,
                       uint64_t capped_lines, const char *path);

#endif

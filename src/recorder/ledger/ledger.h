/* The ledger owns each launch's state, and the counts behind "every line is delivered or its loss
 * is reported". It reads no clock and does no I/O, so tests can run it against a model of a GPU. */
#ifndef CUSCRIBE_LEDGER_H
#define CUSCRIBE_LEDGER_H

#include "allocations.h"
#include "base/span.h"
#include "grids.h"
#include "stream.h"
#include "verdict/verdict.h"

struct context {
    LIST_ENTRY(context) link;
    uint32_t id;
    uint32_t device;
    uint64_t fifo;
    uint64_t stock_fifo;
    uint64_t window; /* Numbers the time since the last flush point, for new submissions. */
    struct table streams;
    /* Grids that printed, and that the host was not seen to launch. */
    struct submission_list strays;
    size_t printers;      /* Submissions by the host that can print, until they are retired. */
    size_t open_printers; /* Those of `printers` that have not been put on an `ended` list. */
    const uint64_t *checkpoints;        /* CHECKPOINT_SLOTS words that the GPU writes, or NULL. */
    const struct fault_cursors *faults; /* The cursors of the driver's fault queue, or NULL. */
    struct grids grids;
    struct history history;
    uint64_t filtered_on_device;
    bool lacks_counters; /* Kernels may have run since `filtered_on_device` was read. */
};

/* A zeroed struct with `kernels.globs` set is ready for use. Only the ledger's own functions change
 * the counts. */
struct ledger {
    struct kernels kernels;
    struct layouts layouts;
    struct allocations allocations;
    LIST_HEAD(, context) contexts;
    struct process_counts counts;
    uint64_t delivered; /* Calls that were taken from a ring and handed to the output. */
    uint64_t last_window;
    bool keeps_history; /* Set under --blame. */
    bool is_untracked;  /* Events were missed, so launches can no longer be numbered. */
};

/* Contexts */

struct context *ledger_context(const struct ledger *ledger, uint32_t id);

/* Finds or makes the context, and updates its FIFO sizes. NULL if memory ran out. */
struct context *ledger_open_context(struct ledger *ledger, const struct event_context *event);

/* Frees a context whose submissions have been retired. `filters` says that the GPU itself filters
 * calls; if its last count of them was not read, the log's total is marked as a lower bound. */
void ledger_close_context(struct ledger *ledger, struct context *context, bool filters);

void ledger_miss_events(struct ledger *ledger);

/* Adding submissions. One that cannot be stored counts as a missed event. */

void ledger_describe_graph(struct ledger *ledger, const struct event_graph *event,
                           struct span descriptions);

/* `updates` is the event's tail. */
void ledger_update_arguments(struct ledger *ledger, const struct event_node_arguments *event,
                             struct span updates);

void ledger_add_arguments(struct ledger *ledger, const struct event_arguments *event,
                          struct facts arguments);

/* Adds the submission that event `number` announces, numbers its launches, and copies `facts`. NULL
 * if it could not be stored. */
struct submission *ledger_submit(struct ledger *ledger, const struct event_launch *event,
                                 uint64_t number, struct facts facts);

/* Records the result of the driver's launch call. Returns the submission, or NULL if it is
 * unknown. */
struct submission *ledger_accept(struct ledger *ledger, const struct event_launched *event,
                                 uint64_t number);

/* Makes a launch for a grid id that has printed and belongs to no known launch. NULL if memory ran
 * out. */
struct launch *ledger_add_stray(struct ledger *ledger, struct context *context, uint64_t grid_id,
                                struct kernel *kernel, enum origin origin, uint64_t time);

/* Ending submissions. Those that can print go to `ended`, to be retired once their records are
 * read. */

void ledger_refuse(const struct ledger *ledger, struct submission *submission,
                   struct submission_list *ended);
void ledger_sync(struct ledger *ledger, struct context *context, const struct event_sync *sync,
                 struct submission_list *ended);
void ledger_pass_stream(struct context *context, uint64_t stream, struct submission_list *ended);
void ledger_pass_checkpoints(struct context *context, struct submission_list *ended);

/* Moves a destroyed stream to destroyed_stream_key(number), since the driver may give its handle to
 * a new stream. */
void ledger_retire_stream(struct context *context, uint64_t stream, uint64_t number);

/* Ends all submissions of a context that will run nothing more. With `is_cut_short`, the open ones
 * that can print are counted as unfinished. After a fault that is needless, since the error is
 * reported. */
void ledger_abandon(struct ledger *ledger, struct context *context, bool is_cut_short,
                    struct submission_list *ended);

/* Moves the strays to `ended`: all of them once no launch that can print is left, otherwise the
 * oldest beyond MOST_STRAYS. */
void ledger_end_strays(struct context *context, struct submission_list *ended);

void ledger_retire(struct context *context, struct submission *submission);

/* Counts. Every printf call is counted once: as delivered, filtered or lost. */

static inline void ledger_count_delivered(struct ledger *ledger, struct launch *launch,
                                          uint64_t calls, uint64_t fifo_slots)
{
    ledger->delivered += calls;
    if (launch) {
        launch->calls += calls;
        launch->fifo_slots += fifo_slots;
    }
}

void ledger_count_filtered(struct ledger *ledger, uint64_t calls);
void ledger_take_counters(struct ledger *ledger, struct context *context,
                          const struct event_counters *counters);

/* For --stop-at: filters the calls of all launches after `launch`, which is NULL if unknown. */
void ledger_stop_after(struct ledger *ledger, struct launch *launch);

/* Counts `calls` as lost and returns true; or as filtered, if the capture filters reject
 * `launch`. */
bool ledger_count_lost(struct ledger *ledger, struct launch *launch, uint64_t calls);

enum counter {
    COUNTER_FIFO_LINES,
    COUNTER_ASSERTS,
    COUNTER_HANGS,
    COUNTER_CORE_DUMPS,
    COUNTER_FAILED_LOADS,
    COUNTER_FAILED_LAUNCHES,
    COUNTER_MISSED_OUTPUT
};
void ledger_count(struct ledger *ledger, enum counter counter);
void ledger_count_error(struct ledger *ledger, const char *name);

/* What the output stage failed to pass on in full. */
struct output_counts {
    uint64_t unrendered_calls; /* These two were lost because memory ran out. */
    uint64_t unrendered_fifo_lines;
    uint64_t cut_calls;
    uint64_t unechoed_bytes;
};

/* Call each of these two once, when the log is closed. */
void ledger_count_output(struct ledger *ledger, const struct output_counts *counts);
void ledger_count_file(struct ledger *ledger, uint64_t lines, uint64_t lost_lines,
                       uint64_t capped_lines, const char *path);

#endif

/* The one ordered stream of lines and notes, from the main thread to the log and the echo. */
#ifndef CUSCRIBE_RECORDER_OUTPUT_H
#define CUSCRIBE_RECORDER_OUTPUT_H

#include "echo_queue.h"
#include "frames.h"
#include "pool.h"
#include "recorder/ledger/ledger.h"
#include "symbols/triton_cache.h"

struct output {
    uint64_t started; /* The log's time 0, on clock_now()'s clock. */
    struct pool *pool;
    struct echo_queue echo;
    struct batch *batch; /* The pool's open batch. */
    struct log_file *file;
    struct log_packer *packer;
    struct log_member member;
    struct buffer pending_text; /* Rendered text that is less than SMALLEST_MEMBER. */
    uint64_t last_write;
    uint64_t last_small_write;
    struct output_counts counts;
    struct frames frames;
    struct triton_cache triton_cache;
    pid_t application;
    bool may_drop_notes; /* --max-size may drop notes that were written earlier. */
    bool is_warm;
};

/* Creates the log, and writes its head. False if memory ran out. */
bool output_open(struct output *output, struct channel *channel);

/* Converts a time of clock_now() to log time: microseconds since the log began. */
static inline uint64_t output_time(const struct output *output, uint64_t nanoseconds)
{
    return nanoseconds > output->started ? (nanoseconds - output->started) / MICROSECOND : 0;
}

/* Adds calls that make whole lines. They are rendered later, perhaps on another thread. */
__attribute__((always_inline)) static inline void output_calls(struct output *output,
                                                               const struct calls *calls,
                                                               const uint64_t *payload,
                                                               const char *launch)
{
    batch_add(output->batch, calls, payload, launch);
}

/* The buffers for text that the main thread renders itself. Valid until the next call that can
 * submit a batch, such as output_advance(). */
struct texts *output_texts(struct output *output);

/* Writes a note with the current time. */
void output_note(struct output *output, enum log_note type, const struct note_field *fields);

void output_loss(struct output *output, const char *launch, uint64_t calls, enum loss_reason why);

/* Hands `output->batch` to the pool, and with `wake` to its workers. */
void output_submit(struct output *output, bool wake);

static inline void output_advance(struct output *output)
{
    if (batch_is_full(output->batch))
        output_submit(output, true);
}

/* The first call starts the workers and maps their memory, which otherwise takes up to half the
 * time of a first burst of output. Both are released after WORKER_IDLE_LIMIT without load. */
void output_warm_up(struct output *output);

/* Echoes all that was added. */
void output_echo(struct output *output);

/* As output_echo(), and also renders it for the log. Afterwards no batch refers to any site. */
void output_render(struct output *output);

/* Writes `pending_text` to the file: at once, or at most once in a MEMBER_INTERVAL. Call
 * output_render() first. */
void output_write(struct output *output);
void output_write_if_due(struct output *output, uint64_t now);

/* Renders and writes everything if nothing was written for two MEMBER_INTERVALs. A ring whose lines
 * are nearly all filtered out can stay busy without ever filling a batch. */
void output_write_if_stale(struct output *output, uint64_t now);

/* Ends the log, and gives the ledger the counts that only the output has. */
void output_close(struct output *output, struct ledger *ledger, bool has_died);

#endif

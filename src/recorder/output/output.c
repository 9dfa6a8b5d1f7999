#include "output.h"

#include <stdio.h>

#include "base/words.h"
#include "log/write/file.h"
#include "protocol/timing.h"
#include "protocol/version.h"

enum { SELECTOR_SIZE = 3 * sizeof "4294967295-4294967295" };

/* NULL for a selector that filters nothing. */
static const char *format_selector(const struct selector *selector, char text[SELECTOR_SIZE])
{
    char *end = text;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t low = selector->low[axis];
        uint32_t high = selector->high[axis];
        end = stpcpy(end, axis ? "," : "");
        if (high == UINT32_MAX)
            end += low ? sprintf(end, "%u-", low) : sprintf(end, "*");
        else
            end += low == high ? sprintf(end, "%u", low) : sprintf(end, "%u-%u", low, high);
    }
    return selector_matches_all(selector) ? NULL : text;
}

static void note_head(struct buffer *head, const struct channel *channel)
{
    const struct options *options = &channel->options;
    const struct job *job = &channel->job;
    char block[SELECTOR_SIZE], thread[SELECTOR_SIZE];
    log_note(
        head, NOTE_HEAD, 0,
        FIELDS(
            field_number(KEY_FORMAT, LOG_FORMAT_VERSION), field_text(KEY_VERSION, CUSCRIBE_VERSION),
            field_text(KEY_START, words_utc(channel->started_utc).text),
            field_text(KEY_HOST, job->host), field_number(KEY_PID, (uint64_t)job->pid),
            field_if(job->rank != JOB_NO_RANK, field_number(KEY_RANK, (uint64_t)job->rank)),
            field_nonzero(KEY_RANKS, (uint64_t)job->ranks), field_text(KEY_RUN, job->run_id),
            field_nonempty(KEY_OUTER_RUN, job->outer_run_id),
            field_text(KEY_ENGINE, options->engine == ENGINE_FIFO ? "fifo" : "auto"),
            field_text(KEY_COMMAND, channel->command), field_nonempty(KEY_KERNEL, options->kernel),
            field_text(KEY_BLOCK_FILTER, format_selector(&options->block, block)),
            field_text(KEY_THREAD_FILTER, format_selector(&options->thread, thread)),
            field_nonempty(KEY_LAUNCH_FILTER, options->launch),
            field_nonempty(KEY_STOP_AT, options->stop_at),
            field_nonzero(KEY_EXACT, options->exact && options->engine != ENGINE_FIFO)));
    log_note(head, NOTE_DRIVER, 0,
             FIELDS(field_text(KEY_VERSION, words_cuda_version(channel->driver_version).text),
                    field_nonempty(KEY_RELEASE, channel->driver_release)));
}

bool output_open(struct output *output, struct channel *channel)
{
    const struct options *options = &channel->options;
    *output = (struct output){channel->started,
                              pool_new(options->echo),
                              {.channel = channel},
                              .packer = log_packer_new(),
                              .application = channel->job.pid,
                              .may_drop_notes = options->max_size};
    output->batch = output->pool ? pool_open_batch(output->pool) : NULL;
    struct buffer head = {0};
    struct buffer name = {0};
    note_head(&head, channel);
    job_expand_name(&channel->job, options->name, &name);
    if (output->pool && output->packer && !head.failed && !name.failed &&
        buffer_reserve(&output->pending_text, (size_t)2 * SMALLEST_MEMBER))
        output->file =
            log_file_create(options->dir, buffer_string(&name), options->max_size, &head);
    buffer_free(&name);
    buffer_free(&head);
    return output->file != NULL;
}

struct texts *output_texts(struct output *output)
{
    return &output->batch->ready;
}

void output_note(struct output *output, enum log_note type, const struct note_field *fields)
{
    log_note(&output_texts(output)->log, type, output_time(output, clock_now()), fields);
}

static void note_loss(const struct output *output, struct buffer *out, const char *launch,
                      uint64_t calls, enum loss_reason why)
{
    log_note(
        out, NOTE_LOST, output_time(output, clock_now()),
        FIELDS(field_text(KEY_ID, launch), field_number(KEY_CALLS, calls), field_loss_reason(why)));
}

void output_loss(struct output *output, const char *launch, uint64_t calls, enum loss_reason why)
{
    note_loss(output, &output_texts(output)->log, launch, calls, why);
}

static void append(struct output *output, struct log_member *member)
{
    output->last_write = clock_now();
    log_file_append(output->file, member, output_time(output, output->last_write));
}

void output_write(struct output *output)
{
    if (!output->pending_text.size)
        return;
    log_pack(output->packer, output->pending_text.data, output->pending_text.size, &output->member);
    append(output, &output->member);
    buffer_clear(&output->pending_text);
}

/* A line that follows a pause is written at once; a steady trickle makes one member in each
 * MEMBER_INTERVAL. */
void output_write_if_due(struct output *output, uint64_t now)
{
    if (output->pending_text.size && now - output->last_small_write >= MEMBER_INTERVAL) {
        output->last_small_write = now;
        output_write(output);
    }
}

/* Echo that was lost while being buffered has an unknown size, so it counts as one byte more than
 * what was kept. */
static void commit_echo(struct output *output, const struct buffer *echo)
{
    if (echo->failed)
        output->echo.dropped += echo->size + 1;
    else
        echo_queue_put(&output->echo, echo->data, echo->size);
}

/* `pending_text` was allocated at its full size, so nothing here can fail for lack of memory. */
static void commit_log(struct output *output, struct batch_result *result)
{
    struct texts *texts = &result->texts;
    if (texts->log.failed) {
        /* The batch may hold only notes, whose loss no count shows. */
        log_file_warn_of_memory(output->file);
        output->counts.unrendered_calls += texts->calls;
        output->counts.unrendered_fifo_lines += texts->fifo_lines;
        note_loss(output, &output->pending_text, UNKNOWN_LAUNCH_ID,
                  texts->calls + texts->fifo_lines, LOST_NO_MEMORY);
        output_write(output);
        return;
    }
    output->counts.cut_calls += texts->cut_calls;
    if (!result->is_packed && texts->log.size < SMALLEST_MEMBER) {
        buffer_append(&output->pending_text, texts->log.data, texts->log.size);
        if (output->pending_text.size >= SMALLEST_MEMBER)
            output_write(output);
        return;
    }
    output_write(output);
    if (!result->is_packed)
        log_pack(output->packer, texts->log.data, texts->log.size, &result->member);
    output->last_small_write = 0; /* The small text that ends a burst is written at once. */
    append(output, &result->member);
}

static bool commit_oldest(struct output *output, enum product product, bool wait)
{
    /* The application may be waiting for echo that did not fit its pipe. */
    echo_queue_refill(&output->echo);
    struct batch_result *result = pool_oldest(output->pool, product, wait);
    if (!result)
        return false;
    if (product == PRODUCT_ECHO)
        commit_echo(output, &result->texts.echo);
    else
        commit_log(output, result);
    pool_release(output->pool, product);
    return true;
}

/* Commits what is ready, and waits for more until the pool has room for the open batch. */
void output_submit(struct output *output, bool wake)
{
    while (commit_oldest(output, PRODUCT_ECHO, false) ||
           commit_oldest(output, PRODUCT_LOG, !pool_has_room(output->pool)) ||
           (!pool_has_room(output->pool) && commit_oldest(output, PRODUCT_ECHO, true)))
        ;
    pool_submit(output->pool, wake);
    output->batch = pool_open_batch(output->pool);
}

void output_echo(struct output *output)
{
    if (!batch_is_empty(output->batch))
        output_submit(output, false);
    while (commit_oldest(output, PRODUCT_ECHO, true))
        commit_oldest(output, PRODUCT_LOG, false); /* Or the workers would run out of results. */
}

void output_render(struct output *output)
{
    output_echo(output);
    while (commit_oldest(output, PRODUCT_LOG, true))
        ;
}

void output_warm_up(struct output *output)
{
    if (output->is_warm)
        return;
    output->is_warm = true;
    output_render(output);
    pool_warm_up(output->pool);
    output->batch = pool_open_batch(output->pool);
    struct channel *channel = output->echo.channel;
    if (channel->options.echo != ECHO_OFF)
        shared_prefault(&channel->echo, sizeof channel->echo);
}

void output_write_if_stale(struct output *output, uint64_t now)
{
    if (now - output->last_write < 2 * MEMBER_INTERVAL)
        return;
    output_render(output);
    output_write(output);
    echo_queue_wake(&output->echo);
}

/* Leaves the `close` note open, since log_file_close() adds the counts that only the file has. */
static void note_close(struct buffer *notes, const struct ledger *ledger, bool has_died,
                       uint64_t now)
{
    const struct process_counts *counts = &ledger->counts;
    if (counts->unechoed_bytes) {
        log_note(notes, NOTE_UNECHOED, now,
                 FIELDS(field_number(KEY_BYTES, counts->unechoed_bytes)));
    }
    log_note_begin(notes, NOTE_CLOSE, now,
                   FIELDS(field_text(KEY_HOW, has_died ? "died" : "exit"),
                          field_number(KEY_CALLS, ledger->delivered),
                          field_number(KEY_FILTERED, counts->filtered),
                          field_nonzero(KEY_FILTERED_MORE, counts->filtered_more),
                          field_number(KEY_LOST_CALLS, counts->lost),
                          field_number(KEY_CUT, counts->cut),
                          field_number(KEY_FIFO_LINES, counts->fifo_lines),
                          field_number(KEY_LAUNCHES, counts->launches),
                          field_number(KEY_PRINTING_LAUNCHES, counts->printing_launches),
                          field_number(KEY_FIFO_LAUNCHES, counts->fifo_launches),
                          field_number(KEY_FAILED_LOADS, counts->failed_loads)));
}

void output_close(struct output *output, struct ledger *ledger, bool has_died)
{
    output_render(output);
    output_write(output);
    output->counts.unechoed_bytes = echo_queue_missed(&output->echo);
    ledger_count_output(ledger, &output->counts);

    struct buffer notes = {0};
    char path[PATH_MAX];
    uint64_t now = output_time(output, clock_now());
    note_close(&notes, ledger, has_died, now);
    struct log_counts in_file = log_file_close(output->file, &notes, now, path);
    output->file = NULL;
    ledger_count_file(ledger, in_file.lines, in_file.lost, in_file.capped, path);
    buffer_free(&notes);
}

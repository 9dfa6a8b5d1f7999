#include "output.h"

#include "log/write/file.h"
#include "log_frame.h"
#include "protocol/timing.h"

bool output_open(struct output *output, struct channel *channel)
{
    const struct options *options = &channel->options;
    *output = (struct output){channel->started,
                              pool_new(options->echo),
                              {.channel = channel},
                              .packer = log_packer_new(),
                              .may_drop_notes = options->max_size};
    struct buffer head = {0};
    struct buffer name = {0};
    log_frame_head(&head, channel);
    job_expand_name(&channel->job, options->name, &name);
    if (output->pool && output->packer && !head.failed && !name.failed &&
        buffer_reserve(&output->held_text, (size_t)2 * SMALLEST_MEMBER))
        output->file =
            log_file_create(options->dir, buffer_string(&name), options->max_size, &head);
    buffer_free(&name);
    buffer_free(&head);
    return output->file != NULL;
}

void output_calls(struct output *output, const struct calls *calls, const uint64_t *payload,
                  const char *launch)
{
    struct batch *batch = pool_open_batch(output->pool);
    batch_set_launch(batch, launch);
    batch_add(batch, calls, payload);
}

struct texts *output_texts(struct output *output)
{
    return &pool_open_batch(output->pool)->ready;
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
    if (!output->held_text.size)
        return;
    log_pack(output->packer, output->held_text.data, output->held_text.size, &output->member);
    append(output, &output->member);
    buffer_clear(&output->held_text);
}

/* A line after a quiet spell is written at once; a trickle makes one member in each interval. */
void output_write_if_due(struct output *output, uint64_t now)
{
    if (output->held_text.size && now - output->last_small_write >= MEMBER_INTERVAL) {
        output->last_small_write = now;
        output_write(output);
    }
}

/* A failed batch can hold the echo of a line's first part, and a later batch then logs that line.
 * The size of what could not even be held is unknown, and counts as one byte. */
static void rescue_echo(struct output *output, const struct buffer *echo)
{
    if (echo->failed)
        output->echo.dropped += echo->size + 1;
    else
        echo_queue_put(&output->echo, echo->data, echo->size);
}

/* `held_text` never has to grow, so what was rendered cannot be lost for want of memory here. */
static void commit(struct output *output, struct batch *batch)
{
    struct texts *result = &batch->result;
    if (result->log.failed) {
        log_file_warn_of_memory(output->file); /* It may hold only notes, which no count shows. */
        rescue_echo(output, &batch->ready.echo);
        output->counts.unrendered_calls += result->calls;
        output->counts.unrendered_fifo_lines += result->fifo_lines;
        note_loss(output, &output->held_text, UNKNOWN_LAUNCH_ID, result->calls + result->fifo_lines,
                  LOST_NO_MEMORY);
        output_write(output);
        return;
    }
    output->counts.cut_calls += result->cut_calls;
    echo_queue_put(&output->echo, result->echo.data, result->echo.size);
    if (!batch->is_packed && result->log.size < SMALLEST_MEMBER) {
        buffer_append(&output->held_text, result->log.data, result->log.size);
        if (output->held_text.size >= SMALLEST_MEMBER)
            output_write(output);
        return;
    }
    output_write(output);
    if (!batch->is_packed)
        log_pack(output->packer, result->log.data, result->log.size, &batch->member);
    output->last_small_write = 0; /* The end of a burst need not wait. */
    append(output, &batch->member);
}

static bool commit_oldest(struct output *output, bool wait)
{
    struct batch *batch = pool_oldest(output->pool, wait);
    if (batch) {
        commit(output, batch);
        pool_recycle(output->pool);
    }
    return batch != NULL;
}

void output_advance(struct output *output)
{
    if (!batch_is_full(pool_open_batch(output->pool)))
        return;
    while (commit_oldest(output, !pool_has_room(output->pool)))
        ;
    pool_submit(output->pool, true);
}

void output_render(struct output *output)
{
    if (!batch_is_empty(pool_open_batch(output->pool))) {
        if (!pool_has_room(output->pool))
            commit_oldest(output, true);
        pool_submit(output->pool, false);
    }
    while (commit_oldest(output, true))
        ;
}

void output_warm_up(struct output *output)
{
    if (output->is_warm)
        return;
    output->is_warm = true;
    output_render(output);
    while (pool_has_room(output->pool)) {
        pool_open_batch(output->pool)->is_rehearsal = true;
        pool_submit(output->pool, true);
    }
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

void output_close(struct output *output, struct ledger *ledger, bool has_died)
{
    output_render(output);
    output_write(output);
    output->counts.unechoed_bytes = echo_queue_missed(&output->echo);
    ledger_count_output(ledger, &output->counts);

    struct buffer notes = {0};
    char path[PATH_MAX];
    uint64_t now = output_time(output, clock_now());
    log_frame_end(&notes, ledger, has_died, now);
    struct log_counts in_file = log_file_close(output->file, &notes, now, path);
    output->file = NULL;
    ledger_count_file(ledger, in_file.lines, in_file.lost, in_file.capped, path);
    buffer_free(&notes);
}

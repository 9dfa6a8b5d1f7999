#include "batch.h"

#include "protocol/channel.h"

/* TEXT_PER_BATCH is large enough to compress well, and small enough to stay in a core's cache. */
enum { TEXT_PER_BATCH = 512 * 1024, TAG_ESTIMATE = 32, PREFETCH_DISTANCE = 1024 };

/* One record in `batch.records`, followed by its payload. */
struct batch_entry {
    struct calls calls;
    size_t launch_id;
    size_t log_before; /* The sizes of the batch's `ready` texts when the record was added. */
    size_t echo_before;
};

static size_t payload_size(const struct calls *calls)
{
    return (size_t)__builtin_popcount(calls->lanes) * calls->words * sizeof(uint64_t);
}

/* Frees an oversized buffer, so that one huge call does not leave every batch holding that much
 * memory. */
static void clear_and_trim(struct buffer *buffer)
{
    if (buffer->capacity > (size_t)2 * TEXT_PER_BATCH)
        buffer_free(buffer);
    buffer_clear(buffer);
}

static void reset_texts(struct texts *texts, enum echo_mode echo_mode)
{
    clear_and_trim(&texts->log);
    clear_and_trim(&texts->echo);
    *texts = (struct texts){echo_mode, texts->log, texts->echo, 0, 0, 0};
}

void batch_reset(struct batch *batch, enum echo_mode echo_mode)
{
    clear_and_trim(&batch->records);
    buffer_clear(&batch->launch_ids);
    reset_texts(&batch->ready, echo_mode);
    reset_texts(&batch->result, echo_mode);
    batch->expected_text = 0;
    batch->record_calls = 0;
    batch->is_warm_up = batch->is_packed = false;
}

/* Gives an empty buffer its full size at once: growing by steps remaps it, which interrupts every
 * thread. A failure is ignored, since the buffer can still grow later. */
static void reserve(struct buffer *empty)
{
    buffer_reserve(empty, TEXT_PER_BATCH);
    buffer_clear(empty);
}

void batch_reserve(struct batch *batch)
{
    reserve(&batch->records);
    if (batch->result.echo_mode != ECHO_OFF)
        reserve(&batch->result.echo);
}

void batch_free(struct batch *batch)
{
    struct buffer *buffers[] = {&batch->records,     &batch->launch_ids, &batch->ready.log,
                                &batch->ready.echo,  &batch->result.log, &batch->result.echo,
                                &batch->member.bytes};
    for (size_t i = 0; i < sizeof buffers / sizeof(void *); i++)
        buffer_free(buffers[i]);
}

void batch_set_launch(struct batch *batch, const char *launch)
{
    const struct buffer *ids = &batch->launch_ids;
    if (ids->size && !ids->failed && strcmp(ids->data + batch->last_launch_id, launch) == 0)
        return;
    batch->last_launch_id = ids->size;
    buffer_append(&batch->launch_ids, launch, strlen(launch) + 1);
}

void batch_add(struct batch *batch, const struct calls *calls, const uint64_t *payload)
{
    size_t count = (size_t)__builtin_popcount(calls->lanes);
    size_t size = payload_size(calls);
    size_t id_size = batch->launch_ids.size - batch->last_launch_id;
    batch->record_calls += count;
    batch->expected_text +=
        count * (TAG_ESTIMATE + id_size + calls->site->traits->output_estimate) + size;

    struct batch_entry *entry =
        (struct batch_entry *)buffer_reserve(&batch->records, sizeof *entry + size);
    if (!entry)
        return;
    /* These cache lines were last read by a worker's core, and are slow to come back. */
    __builtin_prefetch((char *)entry + PREFETCH_DISTANCE, 1);
    *entry = (struct batch_entry){*calls, batch->last_launch_id, batch->ready.log.size,
                                  batch->ready.echo.size};
    memcpy(entry + 1, payload, size);
    batch->records.size += sizeof *entry + size;
}

bool batch_is_empty(const struct batch *batch)
{
    return !batch->record_calls && !batch->ready.calls && !batch->ready.log.size &&
           !batch->ready.echo.size && !batch->ready.log.failed;
}

bool batch_is_full(const struct batch *batch)
{
    return batch->expected_text + batch->ready.log.size + batch->ready.echo.size >= TEXT_PER_BATCH;
}

static void catch_up(struct buffer *out, const struct buffer *ready, size_t *done, size_t until)
{
    if (until > *done)
        buffer_append(out, ready->data + *done, until - *done);
    *done = until;
}

static void render_batch(struct batch *batch, struct renderer *renderer)
{
    struct texts *out = &batch->result;
    size_t log_done = 0;
    size_t echo_done = 0;
    for (size_t at = 0; at < batch->records.size;) {
        const struct batch_entry *entry = (const struct batch_entry *)(batch->records.data + at);
        catch_up(&out->log, &batch->ready.log, &log_done, entry->log_before);
        catch_up(&out->echo, &batch->ready.echo, &echo_done, entry->echo_before);
        render_whole_lines(renderer, &entry->calls, (const uint64_t *)(entry + 1),
                           batch->launch_ids.data + entry->launch_id, out);
        at += sizeof *entry + payload_size(&entry->calls);
    }
    catch_up(&out->log, &batch->ready.log, &log_done, batch->ready.log.size);
    catch_up(&out->echo, &batch->ready.echo, &echo_done, batch->ready.echo.size);
    out->cut_calls += batch->ready.cut_calls;
}

static void prefault(struct buffer *empty, size_t size)
{
    reserve(empty);
    if (empty->capacity >= size)
        shared_prefault(empty->data, size);
}

/* The sizes follow typical batches: records take under a quarter of the log's text, and plain echo
 * under half. */
static void prefault_buffers(struct batch *batch, struct batch_tools *tools)
{
    prefault(&tools->text, TEXT_PER_BATCH);
    prefault(&batch->records, TEXT_PER_BATCH / 4);
    prefault(&batch->member.bytes, TEXT_PER_BATCH / 8);
    if (batch->result.echo_mode != ECHO_OFF)
        prefault(&batch->result.echo, TEXT_PER_BATCH / 2);
}

static void swap(struct buffer *a, struct buffer *b)
{
    struct buffer was_a = *a;
    *a = *b;
    *b = was_a;
}

/* A full batch renders into `tools->text`, which stays in the thread's cache. The text is not
 * needed once it is compressed, so the buffer can go back to `tools`. */
void batch_run(struct batch *batch, struct batch_tools *tools)
{
    struct buffer *log = &batch->result.log;
    bool is_full = batch_is_full(batch);
    if (batch->is_warm_up)
        prefault_buffers(batch, tools);
    if (is_full) {
        swap(log, &tools->text);
        reserve(log);
    }
    log->failed = batch->records.failed || batch->launch_ids.failed || batch->ready.log.failed;
    if (!log->failed)
        render_batch(batch, &tools->renderer);
    log->failed |= batch->ready.echo.failed || batch->result.echo.failed;
    batch->result.calls = batch->record_calls + batch->ready.calls;
    batch->result.fifo_lines = batch->ready.fifo_lines;
    if (log->failed || log->size < SMALLEST_MEMBER)
        return;
    if (!tools->packer)
        tools->packer = log_packer_new();
    batch->is_packed = tools->packer != NULL;
    if (!batch->is_packed)
        return;
    log_pack(tools->packer, log->data, log->size, &batch->member);
    clear_and_trim(log);
    if (is_full)
        swap(log, &tools->text);
}

void batch_tools_free(struct batch_tools *tools)
{
    renderer_free(&tools->renderer);
    buffer_free(&tools->text);
    log_packer_free(tools->packer);
    *tools = (struct batch_tools){0};
}

#include "batch.h"

#include "protocol/channel.h"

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
    batch_forget_launch(batch);
    reset_texts(&batch->ready, echo_mode);
    batch->expected_text = 0;
    batch->record_calls = 0;
    batch->is_warm_up = false;
}

/* Gives an empty buffer its full size at once: growing by steps remaps it, which interrupts every
 * thread. A failure is ignored, since the buffer can still grow later. */
static void reserve(struct buffer *empty)
{
    buffer_reserve(empty, TEXT_PER_BATCH);
    buffer_clear(empty);
}

/* Maps the first `size` bytes of a new buffer in one call, which is faster than a fault a page. */
static void prefault(struct buffer *empty, size_t size)
{
    if (empty->capacity >= TEXT_PER_BATCH)
        return;
    reserve(empty);
    if (empty->capacity >= size)
        shared_prefault(empty->data, size);
}

void batch_reserve(struct batch *batch, size_t size)
{
    prefault(&batch->records, size);
}

void batch_free(struct batch *batch)
{
    buffer_free(&batch->records);
    buffer_free(&batch->launch_ids);
    buffer_free(&batch->ready.log);
    buffer_free(&batch->ready.echo);
}

void batch_result_free(struct batch_result *result)
{
    buffer_free(&result->texts.log);
    buffer_free(&result->texts.echo);
    buffer_free(&result->member.bytes);
}

void batch_set_launch(struct batch *batch, const char *launch)
{
    const struct buffer *ids = &batch->launch_ids;
    batch->launch = launch;
    if (ids->size && !ids->failed && strcmp(ids->data + batch->last_launch_id, launch) == 0)
        return;
    batch->last_launch_id = ids->size;
    buffer_append(&batch->launch_ids, launch, strlen(launch) + 1);
}

bool batch_is_empty(const struct batch *batch)
{
    return !batch->record_calls && !batch->ready.calls && !batch->ready.log.size &&
           !batch->ready.echo.size && !batch->ready.log.failed;
}

size_t batch_size(const struct batch *batch)
{
    return batch->records.size + batch->ready.log.size + batch->ready.echo.size;
}

static void catch_up(struct buffer *out, const struct buffer *ready, size_t *done, size_t until)
{
    if (until > *done)
        buffer_append(out, ready->data + *done, until - *done);
    *done = until;
}

/* Renders the records, with the `ready` text between them. If the records could not all be kept,
 * none is rendered. */
static void render_batch(const struct batch *batch, enum product product, struct renderer *renderer,
                         struct texts *out)
{
    bool is_log = product == PRODUCT_LOG;
    const struct buffer *ready = is_log ? &batch->ready.log : &batch->ready.echo;
    struct buffer *text = is_log ? &out->log : &out->echo;
    bool has_records = !batch->records.failed && !batch->launch_ids.failed;
    size_t done = 0;
    for (size_t at = 0; has_records && at < batch->records.size;) {
        const struct batch_entry *entry = (const struct batch_entry *)(batch->records.data + at);
        catch_up(text, ready, &done, entry->before[product]);
        (is_log ? render_log : render_echo)(renderer, &entry->calls, (const uint64_t *)(entry + 1),
                                            batch->launch_ids.data + entry->launch_id, out);
        at += sizeof *entry + calls_payload_size(&entry->calls);
    }
    catch_up(text, ready, &done, ready->size);
    text->failed |= ready->failed || (is_log && !has_records);
}

static void swap(struct buffer *a, struct buffer *b)
{
    struct buffer was_a = *a;
    *a = *b;
    *b = was_a;
}

/* A full batch renders into `tools->text`, which stays in the thread's cache. The text is not
 * needed once it is compressed, so the buffer can go back to `tools`. */
static void make_log(const struct batch *batch, struct batch_tools *tools,
                     struct batch_result *result)
{
    struct buffer *log = &result->texts.log;
    bool is_full = batch_is_full(batch);
    if (is_full) {
        swap(log, &tools->text);
        reserve(log);
    }
    render_batch(batch, PRODUCT_LOG, &tools->renderer, &result->texts);
    result->texts.calls = batch->record_calls + batch->ready.calls;
    result->texts.cut_calls += batch->ready.cut_calls;
    result->texts.fifo_lines = batch->ready.fifo_lines;
    if (log->failed || log->size < SMALLEST_MEMBER)
        return;
    if (!tools->packer)
        tools->packer = log_packer_new();
    result->is_packed = tools->packer != NULL;
    if (!result->is_packed)
        return;
    log_pack(tools->packer, log->data, log->size, &result->member);
    clear_and_trim(log);
    if (is_full)
        swap(log, &tools->text);
}

/* The sizes follow typical batches: records take under a quarter of the log's text, and plain echo
 * under half. */
static void warm_up(struct batch *batch, enum product product, struct batch_tools *tools,
                    struct batch_result *result)
{
    if (product == PRODUCT_ECHO) {
        prefault(&result->texts.echo, TEXT_PER_BATCH / 2);
        return;
    }
    prefault(&tools->text, TEXT_PER_BATCH);
    prefault(&batch->records, TEXT_PER_BATCH / 4);
    prefault(&result->member.bytes, TEXT_PER_BATCH / 8);
}

void batch_run(struct batch *batch, enum product product, struct batch_tools *tools,
               struct batch_result *result)
{
    reset_texts(&result->texts, product == PRODUCT_ECHO ? batch->ready.echo_mode : ECHO_OFF);
    result->is_packed = false;
    if (batch->is_warm_up) {
        warm_up(batch, product, tools, result);
    } else if (product == PRODUCT_LOG) {
        make_log(batch, tools, result);
    } else {
        if (batch_is_full(batch))
            reserve(&result->texts.echo);
        render_batch(batch, PRODUCT_ECHO, &tools->renderer, &result->texts);
    }
}

void batch_tools_free(struct batch_tools *tools)
{
    renderer_free(&tools->renderer);
    buffer_free(&tools->text);
    log_packer_free(tools->packer);
    *tools = (struct batch_tools){0};
}

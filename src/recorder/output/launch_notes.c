#include "launch_notes.h"

#include <inttypes.h>
#include <stdio.h>

#include "caller_notes.h"

enum { STREAM_NAME_SIZE = 32 };

static const char *format_stream(uint64_t stream, char text[STREAM_NAME_SIZE])
{
    if (stream == STREAM_LEGACY)
        return "default";
    if (stream % 2 == 0)
        snprintf(text, STREAM_NAME_SIZE, "%#" PRIx64, stream);
    else
        snprintf(text, STREAM_NAME_SIZE, "per-thread-%" PRIu64, stream / 2);
    return text;
}

/* Writes a note that has the LAUNCH_KEYS of log_schema.h, and then `fields`. */
static void describe(struct output *output, enum log_note type, uint64_t nanoseconds,
                     const struct launch *launch, const char *id, const struct note_field *fields)
{
    const struct submission *submission = launch->submission;
    bool is_kernel = launch->kernel && submission->operation == OPERATION_KERNEL;
    bool has_shape = launch->shape.grid[0];
    char stream[STREAM_NAME_SIZE];
    struct buffer *log = &output_texts(output)->log;
    log_note_begin(
        log, type, output_time(output, nanoseconds),
        FIELDS(field_text(KEY_ID, id),
               field_text(KEY_NAME, is_kernel ? kernel_signature(launch->kernel) : NULL),
               field_if(has_shape, field_triple(KEY_GRID, launch->shape.grid)),
               field_if(has_shape, field_triple(KEY_BLOCK, launch->shape.block)),
               field_number(KEY_DEVICE, submission->device),
               field_text(KEY_STREAM,
                          submission->stream ? format_stream(submission->stream, stream) : NULL)));
    log_note_end(log, fields);
}

void note_about(struct output *output, const struct launch *launch, enum log_note type,
                const struct note_field *fields)
{
    struct buffer id = {0};
    describe(output, type, clock_now(), launch, launch_format_id(launch, &id), fields);
    buffer_free(&id);
    note_caller(output, launch);
}

void note_launch(struct output *output, struct launch *launch)
{
    static const char *const origins[] = {[ORIGIN_HOST] = "host",
                                          [ORIGIN_GRAPH] = "graph",
                                          [ORIGIN_DEVICE] = "device",
                                          [ORIGIN_UNKNOWN] = NULL};
    if (!launch || launch->is_noted)
        return;
    launch->is_noted = true;
    const struct submission *submission = launch->submission;
    describe(
        output, NOTE_LAUNCH, submission->time, launch, launch_id(launch),
        FIELDS(field_text(KEY_ENGINE, launch->shape.printing == PRINTS_TO_RING ? "ring" : "fifo"),
               field_text(KEY_ORIGIN, origins[submission->origin]),
               field_nonzero(KEY_MARK, submission->mark)));
}

void note_end(struct output *output, struct launch *launch)
{
    if (!launch->is_noted)
        return;
    struct note_field id = field_text(KEY_ID, launch_id(launch));
    if (launch->shape.printing == PRINTS_TO_RING)
        output_note(output, NOTE_END,
                    FIELDS(id, field_number(KEY_CALLS, launch->calls),
                           field_number(KEY_SLOTS, launch->fifo_slots),
                           field_number(KEY_WINDOW, launch->submission->period),
                           field_number(KEY_STOCK_FIFO, launch->submission->stock_fifo)));
    else
        output_note(output, NOTE_END, FIELDS(id));
}

void note_lost_calls(struct output *output, struct ledger *ledger, struct launch *launch,
                     uint64_t calls, enum loss_reason why)
{
    if (!ledger_count_lost(ledger, launch, calls))
        return;
    note_launch(output, launch);
    output_loss(output, launch_id(launch), calls, why);
}

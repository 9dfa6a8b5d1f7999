#include "launch_notes.h"

#include <inttypes.h>
#include <stdio.h>

static void add_stream(struct buffer *note, uint64_t stream)
{
    char text[32] = "default";
    if (stream % 2 == 0)
        snprintf(text, sizeof text, "%#" PRIx64, stream);
    else if (stream != STREAM_LEGACY)
        snprintf(text, sizeof text, "per-thread-%" PRIu64, stream / 2);
    log_note_text(note, KEY_STREAM, text);
}

static struct buffer *describe(struct buffer *note, const struct launch *launch, const char *id)
{
    bool is_kernel = launch->kernel && launch->submission->operation == OPERATION_KERNEL;
    const char *signature = is_kernel ? kernel_signature(launch->kernel) : NULL;
    log_note_text(note, KEY_ID, id);
    if (signature)
        log_note_text(note, KEY_NAME, signature);
    if (launch->shape.grid[0]) {
        log_note_triple(note, KEY_GRID, launch->shape.grid);
        log_note_triple(note, KEY_BLOCK, launch->shape.block);
    }
    log_note_number(note, KEY_DEVICE, launch->submission->device);
    if (launch->submission->stream)
        add_stream(note, launch->submission->stream);
    return note;
}

struct buffer *note_about(struct output *output, const struct launch *launch, enum log_note type)
{
    struct buffer id = {0};
    launch_spell(launch, &id);
    struct buffer *note = describe(output_note(output, type), launch,
                                   *buffer_string(&id) ? id.data : launch_id(NULL));
    buffer_free(&id);
    return note;
}

void note_launch(struct output *output, struct launch *launch)
{
    static const char *const origins[] = {"host", "graph", "device"};
    if (!launch || launch->is_noted)
        return;
    launch->is_noted = true;
    const struct submission *submission = launch->submission;
    struct buffer *note = output_note_at(output, NOTE_LAUNCH, submission->time);
    describe(note, launch, launch_id(launch));
    log_note_text(note, KEY_ENGINE, launch->shape.printing == PRINTS_TO_RING ? "ring" : "fifo");
    if (submission->origin != ORIGIN_UNKNOWN)
        log_note_text(note, KEY_ORIGIN, origins[submission->origin]);
    if (submission->mark)
        log_note_number(note, KEY_MARK, submission->mark);
    log_note_end(note);
}

void note_end(struct output *output, struct launch *launch)
{
    if (!launch->is_noted)
        return;
    struct buffer *note = output_note(output, NOTE_END);
    log_note_text(note, KEY_ID, launch_id(launch));
    if (launch->shape.printing == PRINTS_TO_RING) {
        log_note_number(note, KEY_CALLS, launch->calls);
        log_note_number(note, KEY_SLOTS, launch->fifo_slots);
        log_note_number(note, KEY_WINDOW, launch->submission->period);
        log_note_number(note, KEY_STOCK_FIFO, launch->submission->stock_fifo);
    }
    log_note_end(note);
}

void note_lost_calls(struct output *output, struct ledger *ledger, struct launch *launch,
                     uint64_t calls, enum loss_reason why)
{
    if (!ledger_count_lost(ledger, launch, calls))
        return;
    note_launch(output, launch);
    output_loss(output, launch_id(launch), calls, why);
}

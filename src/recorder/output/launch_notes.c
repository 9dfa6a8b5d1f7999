#include "launch_notes.h"

#include <inttypes.h>
#include <stdio.h>

#include "fact_notes.h"
#include "recorder/ledger/suspects.h"

enum { STREAM_NAME_SIZE = 40 };

static const char *format_stream(const struct submission *submission, char text[STREAM_NAME_SIZE])
{
    uint64_t stream = submission->stream;
    if (stream == STREAM_LEGACY)
        return "default";
    if (stream % 2 == 0)
        snprintf(text, STREAM_NAME_SIZE, "%#" PRIx64 "%s", stream,
                 submission->is_stream_destroyed ? "-destroyed" : "");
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
        FIELDS(
            field_text(KEY_ID, id),
            field_text(KEY_NAME, is_kernel ? kernel_signature(launch->kernel) : NULL),
            field_if(has_shape, field_triple(KEY_GRID, launch->shape.grid)),
            field_if(has_shape, field_triple(KEY_BLOCK, launch->shape.block)),
            field_number(KEY_DEVICE, submission->device),
            field_text(KEY_STREAM, submission->stream ? format_stream(submission, stream) : NULL)));
    log_note_end(log, fields);
}

void note_about(struct output *output, const struct launch *launch, enum log_note type,
                const struct note_field *fields)
{
    struct buffer id = {0};
    describe(output, type, clock_now(), launch, launch_format_id(launch, &id), fields);
    buffer_free(&id);
    note_facts(output, launch);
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
                           field_number(KEY_WINDOW, launch->submission->window),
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

/* MOST_LISTED_PER_STREAM exceeds what the driver lets a stream queue, so that a run of dependent
 * launches, which has no checkpoints, is listed in full. */
enum { MOST_LISTED_PER_STREAM = 2048 };

/* The launch that names a submission in a note. For a replay, that is the first enabled node; if
 * the replay can print, the first that can. */
static struct launch representative(struct submission *submission)
{
    for (size_t i = 0; i < submission_size(submission); i++) {
        struct launch launch = submission_peek(submission, i);
        if (!launch.shape.is_disabled &&
            (!submission->can_print || launch.shape.printing != PRINTS_NEVER))
            return launch;
    }
    return submission->launch;
}

static bool has_printed(const struct submission *submission)
{
    const struct launch *launch;
    STAILQ_FOREACH (launch, &submission->launches, link)
        if (launch->calls)
            return true;
    return false;
}

static bool has_started(const struct ledger *ledger, const struct submission *submission)
{
    return has_printed(submission) ||
           submission_has_started(submission,
                                  ledger_context(ledger, submission->context)->checkpoints);
}

static void note_in_flight(struct output *output, struct submission *submission, const char *why,
                           bool is_running)
{
    struct launch launch = representative(submission);
    static const char *const names[OPERATIONS] = {[OPERATION_COPY] = "copy",
                                                  [OPERATION_MEMSET] = "memset",
                                                  [OPERATION_MEMORY] = "memop",
                                                  [OPERATION_CALLBACK] = "callback"};
    note_about(
        output, &launch, NOTE_INFLIGHT,
        FIELDS(field_text(KEY_WHY, why), field_nonzero(KEY_PRINTS, submission->can_print),
               field_nonzero(KEY_MARK, submission->mark),
               field_if(submission->nodes, field_number(KEY_NODES, submission->nodes->counts.all)),
               field_nonzero(KEY_RUNNING, is_running),
               field_text(KEY_OP, names[submission->operation]),
               field_nonzero(KEY_BYTES, submission->bytes)));
    if (strcmp(why, "error") == 0 || strcmp(why, "died") == 0)
        note_node_facts(output, submission);
}

static void note_left_out(struct output *output, const char *why, uint64_t listed, uint64_t queued,
                          uint64_t unlisted)
{
    output_note(output, NOTE_LEFT_OUT,
                FIELDS(field_text(KEY_WHY, why), field_number(KEY_LISTED, listed),
                       field_number(KEY_QUEUED, queued), field_number(KEY_UNLISTED, unlisted)));
}

static bool share_a_stream(const struct submission *a, const struct submission *b)
{
    return a->stream_head == b->stream_head;
}

enum listing {
    LIST_SUSPECTS,
    LIST_RUNNING,  /* As LIST_SUSPECTS, and those that have started are noted as running. */
    LIST_PRINTERS, /* Only launches that can print, including those that had not started. */
};

static void note_oldest(struct output *output, const struct ledger *ledger,
                        struct suspect_set *suspects, const char *why, enum listing listing)
{
    bool only_printers = listing == LIST_PRINTERS;
    size_t most = only_printers ? LAUNCHES_PER_CHECKPOINT : MOST_LISTED_PER_STREAM;
    struct submission **list = suspects->submissions.items;
    uint64_t listed = 0, queued = 0;
    uint64_t unlisted = only_printers ? 0 : suspects->forgotten;
    for (size_t i = 0, noted = 0; i < suspects->submissions.count; i++) {
        if (i && !share_a_stream(list[i], list[i - 1]))
            noted = 0;
        bool is_queued = list[i]->state == SUBMISSION_QUEUED;
        if (only_printers && !list[i]->can_print)
            continue;
        if ((only_printers || !is_queued) && noted++ < most) {
            note_in_flight(output, list[i], why,
                           listing == LIST_RUNNING && has_started(ledger, list[i]));
            listed++;
        } else {
            ++*(is_queued ? &queued : &unlisted);
        }
    }
    /* A list that memory cut short must not pass for a whole one. */
    unlisted += suspects->submissions.failed;
    if (listed || unlisted || span_is(span_of(why), "waiting"))
        note_left_out(output, why, listed, queued, unlisted);
    vector_free(&suspects->submissions);
}

void note_suspects(struct output *output, const struct ledger *ledger,
                   const struct context *context, const char *why)
{
    struct suspect_set suspects = {0};
    suspects_list(ledger, context, &suspects);
    note_oldest(output, ledger, &suspects, why, LIST_SUSPECTS);
}

/* Drops the suspects that precede, in their stream, a launch that has printed. That holds only for
 * a hang: the next launch can start and print before a wild store is reported as a fault. */
static void drop_those_before_a_printer(struct suspect_set *suspects)
{
    struct submission **list = suspects->submissions.items;
    size_t kept = 0, stream_start = 0;
    for (size_t i = 0; i < suspects->submissions.count; i++) {
        if (kept && !share_a_stream(list[i], list[kept - 1]))
            stream_start = kept;
        bool ends_earlier = has_printed(list[i]) && !list[i]->is_dependent;
        while (ends_earlier && kept > stream_start && list[kept - 1]->accepted <= list[i]->event)
            kept--;
        list[kept++] = list[i];
    }
    suspects->submissions.count = kept;
}

void note_stalled(struct output *output, const struct ledger *ledger, bool knows_ends)
{
    struct suspect_set suspects = {0};
    suspects_list_stalled(ledger, &suspects);
    drop_those_before_a_printer(&suspects);
    note_oldest(output, ledger, &suspects, "waiting", knows_ends ? LIST_RUNNING : LIST_SUSPECTS);
}

void note_unfinished_printers(struct output *output, const struct ledger *ledger,
                              const struct context *context)
{
    struct suspect_set suspects = {0};
    suspects_list(ledger, context, &suspects);
    note_oldest(output, ledger, &suspects, "exit", LIST_PRINTERS);
}

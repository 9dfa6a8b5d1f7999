#include "launch_notes.h"

#include <inttypes.h>
#include <stdio.h>

#include "argument_notes.h"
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

/* A launch that cannot print can still have lines in the ring, from --print-arg or --watch. */
static bool uses_ring(const struct launch *launch)
{
    return launch->shape.printing == PRINTS_TO_RING || launch->shape.printing == PRINTS_NEVER;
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
    struct caller_fields caller;
    describe_caller_of_printer(output, launch, &caller);
    describe(output, NOTE_LAUNCH, submission->time, launch, launch_id(launch),
             FIELDS(field_text(KEY_ENGINE, uses_ring(launch) ? "ring" : "fifo"),
                    field_text(KEY_ORIGIN, origins[submission->origin]),
                    field_nonzero(KEY_MARK, submission->mark), CALLER_FIELDS(caller)));
}

void note_end(struct output *output, struct launch *launch)
{
    if (!launch->is_noted)
        return;
    struct note_field id = field_text(KEY_ID, launch_id(launch));
    if (uses_ring(launch))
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

/* Only so many streams of one list get `before` notes for their oldest suspect. */
enum { MOST_STREAMS_WITH_HISTORY = 16 };

/* The launch that names a submission in a note. For a replay, that is the first enabled node; if
 * the replay can print, the first that can. */
static struct launch representative(struct submission *submission)
{
    bool has_printing_node = submission->nodes && submission->nodes->counts.printing;
    for (size_t i = 0; i < submission_size(submission); i++) {
        struct launch launch = submission_peek(submission, i);
        if (!launch.shape.is_disabled &&
            (!has_printing_node || launch.shape.printing != PRINTS_NEVER))
            return launch;
    }
    return submission->launch;
}

static struct note_field field_of_operation(const struct submission *submission)
{
    static const char *const names[OPERATIONS] = {[OPERATION_COPY] = "copy",
                                                  [OPERATION_MEMSET] = "memset",
                                                  [OPERATION_MEMORY] = "memop",
                                                  [OPERATION_CALLBACK] = "callback"};
    return field_text(KEY_OP, names[submission->operation]);
}

void note_before(struct output *output, const struct ledger *ledger, struct submission *subject,
                 size_t index)
{
    bool is_whole = index == WHOLE_SUBMISSION;
    struct launch own = is_whole ? representative(subject) : submission_peek(subject, index);
    if (!ledger->keeps_history || !own.number)
        return;
    struct buffer id = {0}, text = {0};
    buffer_puts(&text, is_whole && subject->nodes ? LOG_REPLAY_PREFIX : "");
    buffer_puts(&text, launch_format_id(&own, &id));
    buffer_free(&id);
    struct note_field of = field_text(KEY_OF, buffer_string(&text));
    uint64_t ahead = 0;
    for (size_t node = is_whole ? 0 : index; node-- && ahead < LOG_MOST_BEFORE;) {
        struct launch launch = submission_peek(subject, node);
        if (launch.shape.is_disabled)
            continue;
        note_about(output, &launch, NOTE_BEFORE, FIELDS(of, field_number(KEY_AHEAD, ++ahead)));
        if (!output->may_drop_notes)
            note_arguments_of_one(output, ledger, subject, node);
    }
    struct submission *earlier[LOG_MOST_BEFORE];
    size_t count = suspects_list_earlier(ledger, subject, earlier);
    for (size_t i = 0; i < count && ahead < LOG_MOST_BEFORE; i++) {
        const struct nodes *nodes = earlier[i]->nodes;
        struct launch launch = representative(earlier[i]);
        note_about(output, &launch, NOTE_BEFORE,
                   FIELDS(of, field_number(KEY_AHEAD, ++ahead),
                          field_if(nodes, field_number(KEY_NODES, nodes ? nodes->counts.all : 0)),
                          field_of_operation(earlier[i]),
                          field_nonzero(KEY_BYTES, earlier[i]->bytes)));
        if (!nodes && !output->may_drop_notes)
            note_arguments_of_one(output, ledger, earlier[i], 0);
    }
    buffer_free(&text);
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

static void note_in_flight(struct output *output, const struct ledger *ledger,
                           struct submission *submission, const char *why, bool is_running)
{
    struct launch launch = representative(submission);
    note_about(
        output, &launch, NOTE_INFLIGHT,
        FIELDS(field_text(KEY_WHY, why), field_nonzero(KEY_PRINTS, submission->can_print),
               field_nonzero(KEY_MARK, submission->mark),
               field_if(submission->nodes, field_number(KEY_NODES, submission->nodes->counts.all)),
               field_nonzero(KEY_RUNNING, is_running), field_of_operation(submission),
               field_nonzero(KEY_BYTES, submission->bytes),
               field_text(KEY_TRANSFERS, doubt_of_transfers(ledger, submission))));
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
    struct argument_writer arguments = argument_writer_open(output, ledger, why);
    uint64_t listed = 0, queued = 0, streams = 0;
    uint64_t unlisted = only_printers ? 0 : suspects->forgotten;
    for (size_t i = 0, noted = 0; i < suspects->submissions.count; i++) {
        if (i && !share_a_stream(list[i], list[i - 1]))
            noted = 0;
        bool is_queued = list[i]->state == SUBMISSION_QUEUED;
        if (only_printers && !list[i]->can_print)
            continue;
        if ((only_printers || !is_queued) && noted++ < most) {
            note_in_flight(output, ledger, list[i], why,
                           listing == LIST_RUNNING && has_started(ledger, list[i]));
            note_arguments(&arguments, list[i]);
            if (noted == 1 && !only_printers && streams++ < MOST_STREAMS_WITH_HISTORY)
                note_before(output, ledger, list[i], WHOLE_SUBMISSION);
            listed++;
        } else {
            ++*(is_queued ? &queued : &unlisted);
        }
    }
    argument_writer_close(&arguments);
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

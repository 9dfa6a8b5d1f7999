#include "in_flight.h"

#include "caller_notes.h"
#include "launch_notes.h"
#include "recorder/ledger/suspects.h"

/* More than the driver lets a stream hold, so that all of a run of dependent launches is listed. */
enum { MOST_LISTED_PER_STREAM = 2048 };

/* A replay goes by its first node; if it can print, by the first that can. */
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
    const struct launch *launch = &submission->launch;
    while (launch && !launch->calls)
        launch = launch->next;
    return launch != NULL;
}

static bool has_started(const struct ledger *ledger, const struct submission *submission)
{
    return has_printed(submission) ||
           submission_has_started(submission,
                                  ledger_context(ledger, submission->context)->checkpoints);
}

static void note_one(struct output *output, struct submission *submission, const char *why,
                     bool is_running)
{
    struct launch launch = representative(submission);
    note_about(
        output, &launch, NOTE_INFLIGHT,
        FIELDS(field_text(KEY_WHY, why), field_nonzero(KEY_PRINTS, submission->can_print),
               field_nonzero(KEY_MARK, submission->mark),
               field_if(submission->nodes, field_number(KEY_NODES, submission->nodes->counts.all)),
               field_nonzero(KEY_RUNNING, is_running),
               field_if(
                   submission->operation != OPERATION_KERNEL,
                   field_text(KEY_OP, submission->operation == OPERATION_COPY ? "copy" : "memset")),
               field_nonzero(KEY_BYTES, submission->bytes)));
    if (strcmp(why, "error") == 0 || strcmp(why, "died") == 0)
        note_node_callers(output, submission);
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
    return a->stream == b->stream && a->context == b->context;
}

enum listing {
    LIST_SUSPECTS,
    LIST_RUNNING,  /* The same, where a launch that has started is known not to have ended. */
    LIST_PRINTERS, /* Also those that had not started. */
};

static void note_oldest(struct output *output, const struct ledger *ledger,
                        struct suspects *suspects, const char *why, enum listing listing)
{
    bool only_printers = listing == LIST_PRINTERS;
    size_t most = only_printers ? LAUNCHES_PER_CHECKPOINT : MOST_LISTED_PER_STREAM;
    struct submission **list = (struct submission **)suspects->submissions.data;
    uint64_t listed = 0, queued = 0;
    uint64_t unlisted = only_printers ? 0 : suspects->forgotten;
    for (size_t i = 0, noted = 0; i < suspects->submissions.size / sizeof(void *); i++) {
        if (i && !share_a_stream(list[i], list[i - 1]))
            noted = 0;
        bool is_queued = list[i]->state == SUBMISSION_QUEUED;
        if (only_printers && !list[i]->can_print)
            continue;
        if ((only_printers || !is_queued) && noted++ < most) {
            note_one(output, list[i], why, listing == LIST_RUNNING && has_started(ledger, list[i]));
            listed++;
        } else {
            ++*(is_queued ? &queued : &unlisted);
        }
    }
    /* A list that memory cut short must not pass for a whole one. */
    unlisted += suspects->submissions.failed;
    if (listed || unlisted || span_is(span_of(why), "waiting"))
        note_left_out(output, why, listed, queued, unlisted);
    buffer_free(&suspects->submissions);
}

void note_suspects(struct output *output, const struct ledger *ledger,
                   const struct context *context, const char *why)
{
    struct suspects suspects = {0};
    suspects_list(ledger, context, &suspects);
    note_oldest(output, ledger, &suspects, why, LIST_SUSPECTS);
}

/* Only for a hang: a launch can start, and print, before a wild store of the last is reported. */
static void drop_those_before_a_printer(struct suspects *suspects)
{
    struct submission **list = (struct submission **)suspects->submissions.data;
    size_t kept = 0, stream_start = 0;
    for (size_t i = 0; i < suspects->submissions.size / sizeof(void *); i++) {
        if (kept && !share_a_stream(list[i], list[kept - 1]))
            stream_start = kept;
        bool ends_earlier = has_printed(list[i]) && !list[i]->is_dependent;
        while (ends_earlier && kept > stream_start && list[kept - 1]->accepted <= list[i]->event)
            kept--;
        list[kept++] = list[i];
    }
    suspects->submissions.size = kept * sizeof(void *);
}

void note_holdups(struct output *output, const struct ledger *ledger, bool knows_ends)
{
    struct suspects suspects = {0};
    suspects_list_stalled(ledger, &suspects);
    drop_those_before_a_printer(&suspects);
    note_oldest(output, ledger, &suspects, "waiting", knows_ends ? LIST_RUNNING : LIST_SUSPECTS);
}

void note_unfinished_printers(struct output *output, const struct ledger *ledger,
                              const struct context *context)
{
    struct suspects suspects = {0};
    suspects_list(ledger, context, &suspects);
    note_oldest(output, ledger, &suspects, "exit", LIST_PRINTERS);
}

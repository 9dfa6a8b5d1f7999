#include "stream.h"

#include <stdlib.h>

/* The driver queues about a thousand launches, so only a lack of checkpoints reaches the first. */
enum { MOST_SILENT = 1 << 16, MOST_UNFLUSHED = 16384 };

static struct submission_list *list_for(struct stream *stream, const struct submission *submission)
{
    return submission->can_print ? &stream->printers : &stream->silent;
}

void stream_add(struct stream *stream, struct submission *submission)
{
    list_append(list_for(stream, submission), submission);
    if (stream->silent.count <= MOST_SILENT)
        return;
    struct submission *oldest = stream->silent.first;
    stream->forgotten++;
    stream->forgotten_through = oldest->event;
    list_remove(&stream->silent, oldest);
    submission_release(oldest);
}

static struct submission *find_in(const struct submission_list *list, uint64_t event)
{
    struct submission *submission = list->last;
    while (submission && submission->event > event)
        submission = submission->previous;
    return submission && submission->event == event ? submission : NULL;
}

struct submission *stream_find(const struct stream *stream, uint64_t event)
{
    struct submission *printer = find_in(&stream->printers, event);
    return printer ? printer : find_in(&stream->silent, event);
}

static void move(struct submission *submission, struct submission_list *from,
                 struct submission_list *to)
{
    list_remove(from, submission);
    if (submission->can_print)
        list_append(to, submission);
    else
        submission_release(submission);
}

void stream_refuse(struct stream *stream, struct submission *submission,
                   struct submission_list *ended)
{
    submission->state = SUBMISSION_REFUSED;
    move(submission, list_for(stream, submission), ended);
}

static struct submission *first_if_through(const struct submission_list *list, uint64_t through)
{
    return list->first && list->first->accepted <= through ? list->first : NULL;
}

void stream_end_through(struct stream *stream, uint64_t through, bool is_flushed,
                        struct submission_list *ended)
{
    struct submission *first;
    if (stream->forgotten_through <= through)
        stream->forgotten = 0;
    while ((first = first_if_through(&stream->silent, through)))
        move(first, &stream->silent, ended);
    while ((first = first_if_through(&stream->printers, through))) {
        first->state = SUBMISSION_ENDED;
        move(first, &stream->printers, first->may_use_fifo ? &stream->unflushed : ended);
    }
    while ((is_flushed || stream->unflushed.count > MOST_UNFLUSHED) &&
           (first = first_if_through(&stream->unflushed, through)))
        move(first, &stream->unflushed, ended);
}

void stream_add_checkpoint(struct stream *stream, const struct checkpoint *facts, uint64_t event)
{
    struct pending_checkpoint *checkpoint = malloc(sizeof *checkpoint);
    if (!checkpoint)
        return;
    *checkpoint = (struct pending_checkpoint){NULL, *facts, event};
    *(stream->first_checkpoint ? &stream->last_checkpoint->next : &stream->first_checkpoint) =
        checkpoint;
    stream->last_checkpoint = checkpoint;
}

static void drop_first_checkpoint(struct stream *stream)
{
    struct pending_checkpoint *first = stream->first_checkpoint;
    stream->first_checkpoint = first->next;
    free(first);
}

/* A slot's later tickets are a whole number of laps on, which a kernel's wild write will not be.
 * The load pairs with the GPU's write, which follows all that the launches before it wrote. */
static bool is_written(const uint64_t *slots, uint64_t ticket)
{
    uint64_t lead = __atomic_load_n(&slots[ticket % CHECKPOINT_SLOTS], __ATOMIC_ACQUIRE) - ticket;
    return lead % CHECKPOINT_SLOTS == 0 && lead <= UINT32_MAX;
}

void stream_pass_checkpoints(struct stream *stream, const uint64_t *slots,
                             const struct fault_cursors *faults, struct submission_list *ended)
{
    while (stream->first_checkpoint && is_written(slots, stream->first_checkpoint->facts.number) &&
           !has_queued_faults(faults)) {
        stream_end_through(stream, stream->first_checkpoint->facts.through, false, ended);
        drop_first_checkpoint(stream);
    }
}

struct submission *stream_head(const struct stream *stream)
{
    struct submission *silent = stream->silent.first, *printer = stream->printers.first;
    return !silent || (printer && printer->event < silent->event) ? printer : silent;
}

bool submission_has_started(const struct submission *submission, const uint64_t *slots)
{
    return slots && submission->ticket && is_written(slots, submission->ticket);
}

void stream_list(const struct stream *stream, const uint64_t *slots, struct buffer *submissions)
{
    const struct pending_checkpoint *unreached = stream->first_checkpoint;
    while (unreached && (!unreached->facts.is_exact || is_written(slots, unreached->facts.number)))
        unreached = unreached->next;
    struct submission *firsts[] = {stream->silent.first, stream->printers.first};
    for (size_t i = 0; i < 2; i++)
        for (struct submission *each = firsts[i]; each; each = each->next) {
            bool is_queued = unreached && each->event >= unreached->event;
            each->state = is_queued ? SUBMISSION_QUEUED : SUBMISSION_OPEN;
            buffer_append(submissions, &each, sizeof(void *));
        }
}

bool stream_is_empty(const struct stream *stream)
{
    return !stream->silent.first && !stream->printers.first && !stream->unflushed.first;
}

void stream_free(void *stream)
{
    while (((struct stream *)stream)->first_checkpoint)
        drop_first_checkpoint(stream);
    free(stream);
}

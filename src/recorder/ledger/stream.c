#include "stream.h"

#include <stdlib.h>

/* Bounds on a stream's lists. The driver queues about a thousand launches, so MOST_SILENT is
 * reached only if checkpoints are failing. */
enum { MOST_SILENT = 1 << 16, MOST_UNFLUSHED = 16384 };

struct stream *stream_new(void)
{
    struct stream *stream = malloc(sizeof *stream);
    if (stream)
        *stream = (struct stream){.silent = SUBMISSION_LIST(stream->silent),
                                  .printers = SUBMISSION_LIST(stream->printers),
                                  .unflushed = SUBMISSION_LIST(stream->unflushed),
                                  .checkpoints = STAILQ_HEAD_INITIALIZER(stream->checkpoints)};
    return stream;
}

static struct submission_list *list_for(struct stream *stream, const struct submission *submission)
{
    return submission->can_print ? &stream->printers : &stream->silent;
}

void stream_add(struct stream *stream, struct submission *submission)
{
    list_append(list_for(stream, submission), submission);
    if (stream->silent.count <= MOST_SILENT)
        return;
    struct submission *oldest = list_first(&stream->silent);
    stream->forgotten++;
    stream->forgotten_through = oldest->event;
    list_remove(&stream->silent, oldest);
    submission_release(oldest);
}

static struct submission *find_in(const struct submission_list *list, uint64_t event)
{
    struct submission *submission = TAILQ_LAST(&list->items, submission_queue);
    while (submission && submission->event > event)
        submission = TAILQ_PREV(submission, submission_queue, link);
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
    struct submission *first = list_first(list);
    return first && first->accepted <= through ? first : NULL;
}

void stream_end_through(struct stream *stream, uint64_t through, bool is_flushed,
                        struct submission_list *ended)
{
    struct submission *first;
    if (stream->forgotten_through <= through)
        stream->forgotten = 0;
    while ((first = first_if_through(&stream->silent, through))) {
        history_add(stream->history, first);
        move(first, &stream->silent, ended);
    }
    while ((first = first_if_through(&stream->printers, through))) {
        history_add(stream->history, first);
        first->state = SUBMISSION_ENDED;
        move(first, &stream->printers, first->may_use_fifo ? &stream->unflushed : ended);
    }
    while ((is_flushed || stream->unflushed.count > MOST_UNFLUSHED) &&
           (first = first_if_through(&stream->unflushed, through)))
        move(first, &stream->unflushed, ended);
}

void stream_add_checkpoint(struct stream *stream, const struct checkpoint *write, uint64_t event)
{
    struct pending_checkpoint *checkpoint = malloc(sizeof *checkpoint);
    if (!checkpoint)
        return;
    *checkpoint = (struct pending_checkpoint){.write = *write, .event = event};
    STAILQ_INSERT_TAIL(&stream->checkpoints, checkpoint, link);
}

static void drop_first_checkpoint(struct stream *stream)
{
    struct pending_checkpoint *first = STAILQ_FIRST(&stream->checkpoints);
    STAILQ_REMOVE_HEAD(&stream->checkpoints, link);
    free(first);
}

/* Whether the GPU has written checkpoint `number`, or a later one in the same slot. A later number
 * exceeds it by a multiple of CHECKPOINT_SLOTS, which a kernel's wild write is unlikely to do. The
 * acquire pairs with the GPU's write, which follows the writes of all earlier launches. */
static bool is_written(const uint64_t *slots, uint64_t number)
{
    uint64_t lead = __atomic_load_n(&slots[number % CHECKPOINT_SLOTS], __ATOMIC_ACQUIRE) - number;
    return lead % CHECKPOINT_SLOTS == 0 && lead <= UINT32_MAX;
}

void stream_pass_checkpoints(struct stream *stream, const uint64_t *slots,
                             const struct fault_cursors *faults, struct submission_list *ended)
{
    const struct pending_checkpoint *first;
    while ((first = STAILQ_FIRST(&stream->checkpoints)) && is_written(slots, first->write.number) &&
           !has_queued_faults(faults)) {
        stream_end_through(stream, first->write.through, false, ended);
        drop_first_checkpoint(stream);
    }
}

struct submission *stream_head(const struct stream *stream)
{
    struct submission *silent = list_first(&stream->silent),
                      *printer = list_first(&stream->printers);
    return !silent || (printer && printer->event < silent->event) ? printer : silent;
}

bool submission_has_started(const struct submission *submission, const uint64_t *slots)
{
    return slots && submission->checkpoint && is_written(slots, submission->checkpoint);
}

void stream_list(const struct stream *stream, const uint64_t *slots, submission_vector *submissions)
{
    const struct pending_checkpoint *unreached;
    STAILQ_FOREACH (unreached, &stream->checkpoints, link)
        if (unreached->write.is_exact && !is_written(slots, unreached->write.number))
            break;
    const struct submission_list *lists[] = {&stream->silent, &stream->printers};
    for (size_t i = 0; i < 2; i++) {
        struct submission *each;
        TAILQ_FOREACH (each, &lists[i]->items, link) {
            bool is_queued = unreached && each->event >= unreached->event;
            each->state = is_queued ? SUBMISSION_QUEUED : SUBMISSION_OPEN;
            vector_push(submissions, each);
        }
    }
}

bool stream_is_empty(const struct stream *stream)
{
    return !stream->silent.count && !stream->printers.count && !stream->unflushed.count;
}

void stream_free(void *stream)
{
    while (!STAILQ_EMPTY(&((struct stream *)stream)->checkpoints))
        drop_first_checkpoint(stream);
    free(stream);
}

#include "suspects.h"

#include <stdlib.h>

static int by_event(const void *left, const void *right)
{
    uint64_t a = (*(struct submission *const *)left)->event;
    uint64_t b = (*(struct submission *const *)right)->event;
    return (a > b) - (a < b);
}

static int by_stream(const void *left, const void *right)
{
    uint64_t a = (*(struct submission *const *)left)->stream_head;
    uint64_t b = (*(struct submission *const *)right)->stream_head;
    return a != b ? (a > b) - (a < b) : by_event(left, right);
}

static void list_context(const struct context *context, bool only_stalled,
                         struct suspect_set *suspects)
{
    submission_vector *list = &suspects->submissions;
    size_t cursor = 0;
    for (const struct stream *stream; (stream = table_next(&context->streams, &cursor));) {
        if (only_stalled && !stream->is_stalled)
            continue;
        size_t start = list->count;
        stream_list(stream, context->checkpoints, list);
        if (list->count > start)
            qsort(list->items + start, list->count - start, sizeof *list->items, by_event);
        for (size_t i = start; i < list->count; i++) {
            list->items[i]->stream_head = list->items[start]->event;
            list->items[i]->is_stream_destroyed =
                list->items[i]->stream != table_current_key(&context->streams, cursor);
        }
        suspects->forgotten += stream->forgotten;
    }
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, by_stream);
}

void suspects_list(const struct ledger *ledger, const struct context *context,
                   struct suspect_set *suspects)
{
    const struct context *each;
    LIST_FOREACH (each, &ledger->contexts, link)
        if (!context || each == context)
            list_context(each, false, suspects);
}

void suspects_list_stalled(const struct ledger *ledger, struct suspect_set *suspects)
{
    const struct context *each;
    LIST_FOREACH (each, &ledger->contexts, link)
        list_context(each, true, suspects);
}

/* Inserts `added` into `list`, which is sorted latest first, and returns the list's new count. */
static size_t keep_latest(struct submission *list[LOG_MOST_BEFORE], size_t count,
                          struct submission *added)
{
    size_t at = count;
    for (; at && list[at - 1]->event < added->event; at--)
        if (at < LOG_MOST_BEFORE)
            list[at] = list[at - 1];
    if (at < LOG_MOST_BEFORE)
        list[at] = added;
    return count + (count < LOG_MOST_BEFORE);
}

size_t suspects_list_earlier(const struct ledger *ledger, const struct submission *subject,
                             struct submission *earlier[LOG_MOST_BEFORE])
{
    const struct context *context = ledger_context(ledger, subject->context);
    size_t count = 0;
    if (!context || !ledger->keeps_history)
        return 0;
    for (size_t i = 0; i < context->history.count; i++)
        if (context->history.items[i]->event < subject->event)
            count = keep_latest(earlier, count, context->history.items[i]);
    /* In a run of dependent launches, those ahead of `subject` are not proved to have ended. */
    const struct stream *stream = table_get(&context->streams, subject->stream);
    for (int i = 0; stream && i < 2; i++)
        for (struct submission *each = list_first(i ? &stream->printers : &stream->silent);
             each && each->event < subject->event; each = TAILQ_NEXT(each, link))
            count = keep_latest(earlier, count, each);
    return count;
}

void author_add(struct author *author, struct submission *submission, size_t index)
{
    struct kernel *kernel = submission_peek(submission, index).kernel;
    bool agrees =
        !author->count || (author->kernel && kernel && kernel->name == author->kernel->name);
    *author = (struct author){submission, index, agrees ? kernel : NULL, author->count + 1};
}

const char *author_format_id(const struct author *author, struct buffer *text)
{
    struct launch launch = {.kernel = author->kernel};
    if (author->count == 1)
        launch = submission_peek(author->submission, author->index);
    return launch_format_id(&launch, text);
}

static void add_fifo_users(struct author *author, const struct submission_list *list)
{
    struct submission *each;
    TAILQ_FOREACH (each, &list->items, link) {
        if (author->count && !author->kernel)
            return;
        for (size_t i = 0; each->may_use_fifo && i < submission_size(each); i++) {
            struct launch_shape shape = submission_peek(each, i).shape;
            if (!shape.is_disabled &&
                (shape.printing == PRINTS_TO_FIFO || shape.printing == PRINTS_MAYBE))
                author_add(author, each, i);
        }
    }
}

struct author suspects_fifo_author(const struct ledger *ledger)
{
    struct author author = {0};
    const struct context *context;
    LIST_FOREACH (context, &ledger->contexts, link) {
        size_t cursor = 0;
        for (const struct stream *stream; (stream = table_next(&context->streams, &cursor));) {
            add_fifo_users(&author, &stream->unflushed);
            add_fifo_users(&author, &stream->printers);
        }
    }
    return author;
}

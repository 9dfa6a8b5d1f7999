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

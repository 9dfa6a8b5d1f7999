#include "need.h"

#include <err.h>
#include <stdlib.h>

#include "verbs.h"

void *need(void *pointer)
{
    if (!pointer)
        errx(EXIT_USAGE, "out of memory");
    return pointer;
}

struct span need_span(const struct buffer *buffer)
{
    if (buffer->failed)
        need(NULL);
    return span_of_buffer(buffer);
}

void need_scratch(bool sound)
{
    if (!sound)
        err(EXIT_USAGE, "cannot use a temporary file (see TMPDIR)");
}

void *item_of(struct table *table, uint64_t key, size_t size)
{
    void *item = table_get(table, key);
    if (item)
        return item;
    item = need(calloc(1, size));
    return need(table_put(table, key, item) ? item : NULL);
}

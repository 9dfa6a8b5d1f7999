#include "sites.h"

#include "base/clock.h"
#include "log/escape.h"
#include "symbols/sources.h"

static struct span escaped(struct query *query, const char *text)
{
    buffer_clear(&query->value);
    escape_with(&query->value, span_of(text), "\"");
    return query_span(query, &query->value);
}

struct site_chain sites_of(struct query *query, const struct log_process *process,
                           const struct inline_chain *chain)
{
    struct device_site *items =
        chain->count ? query_alloc(query, chain->count * sizeof *items) : NULL;
    for (size_t i = 0; items && i < chain->count; i++) {
        const struct source_place *place = &chain->places[i];
        char text[SOURCE_LINE_SIZE];
        struct span file = escaped(query, place->file);
        items[i].site = query_format(query, "%.*s:%u", SPAN_ARGS(file), place->line);
        items[i].is_toolkit = source_is_toolkit(span_of(place->path));
        bool has_text = source_place_read(place, process->start * MICROSECOND, text);
        struct span source = escaped(query, has_text ? text : "");
        items[i].source = query_format(query, "%.*s", SPAN_ARGS(source));
    }
    return (struct site_chain){items, items ? chain->count : 0};
}

struct site_chain sites_starting_at(struct query *query, struct site_chain chain, struct span site)
{
    if (!site.size)
        return (struct site_chain){0};
    const char *slash = memrchr(site.data, '/', site.size);
    struct span bare = slash ? span_from(site, (size_t)(slash + 1 - site.data)) : site;
    size_t count = chain.count && span_equal(chain.items[0].site, bare) ? chain.count : 0;
    struct device_site *items = query_alloc(query, (count + 1) * sizeof *items);
    if (!items)
        return (struct site_chain){0};
    if (count)
        memcpy(items, chain.items, count * sizeof *items);
    items[0].site = site;
    return (struct site_chain){items, count ? count : 1};
}

size_t sites_first_own(struct site_chain chain)
{
    for (size_t i = 0; i < chain.count; i++)
        if (!chain.items[i].is_toolkit)
            return i;
    return 0;
}

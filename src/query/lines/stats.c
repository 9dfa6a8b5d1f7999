#include "stats.h"

#include <errno.h>

#include "log/escape.h"
#include "query/values/printed.h"

static void combine(void *earlier, const void *later)
{
    ((struct amount *)earlier)->lines += ((const struct amount *)later)->lines;
    ((struct amount *)earlier)->bytes += ((const struct amount *)later)->bytes;
}

static void add_amount(struct stats *stats, const struct kept *line, struct span label,
                       const struct amount *amount)
{
    struct buffer *key = &stats->query.key;
    for (enum grouping grouping = 0; grouping < GROUPINGS; grouping++) {
        buffer_clear(key);
        key_put_number(key, grouping);
        key_put_text(key, grouping == BY_SITE ? line->entry.site : line->entry.id.kernel);
        if (grouping == BY_SITE)
            key_put_text(key, label);
        if (grouping == BY_LAUNCH) {
            key_put_number(key, line->entry.id.number);
            key_put_number(key, line->process->place);
        }
        struct amount *sum = query_tally(&stats->query);
        if (sum)
            combine(sum, amount);
    }
    combine(&stats->total, amount);
}

/* The label with which a framework prints an array, or an empty span. The site alone does not tell
 * such prints apart: Triton can give several one source line, and TileLang's are all in
 * one header. */
static struct span label_of(struct query *query, struct printed *printed,
                            const struct log_record *line)
{
    if (!printed_may_be_frameworks(line->entry.text))
        return span_of("");
    if (!printed_parse(printed, line->entry.text, &(struct line_form){0}))
        query->error = ENOMEM;
    return printed->is_named && !query->error ? printed->label : span_of("");
}

static bool continues(const struct kept *first, const struct log_record *line)
{
    return line && line->process == first->process &&
           span_equal(line->entry.id.text, first->entry.id.text) &&
           span_equal(line->entry.site, first->entry.site);
}

/* Lines of one launch and site come in long stretches, which are added up before the tally. */
static void add_lines(struct stats *stats)
{
    struct query *query = &stats->query;
    const struct log_record *line = query_next_line(query);
    struct buffer label = {0};
    struct printed printed = {0};
    for (struct kept *first; line && (first = query_keep(query, line));
         query_release(query, first)) {
        struct amount stretch = {0};
        span_assign(&label, label_of(query, &printed, line));
        for (; continues(first, line) &&
               span_equal(label_of(query, &printed, line), query_span(query, &label));
             line = query_next_line(query)) {
            buffer_clear(&query->value);
            log_unescape(&query->value, line->entry.text);
            stretch.lines++;
            stretch.bytes += query_span(query, &query->value).size + line->entry.ended_by_newline;
        }
        add_amount(stats, first, span_of_buffer(&label), &stretch);
    }
    buffer_free(&label);
    printed_free(&printed);
}

static void rank_rows(struct stats *stats)
{
    struct query *query = &stats->query;
    struct span name;
    for (const struct amount *amount; (amount = tally_next(&query->tally, &name));) {
        uint64_t grouping = key_take_number(&name);
        stats->rows[grouping]++;
        buffer_clear(&query->key);
        key_put_number(&query->key, grouping);
        key_put_number(&query->key, UINT64_MAX - amount->lines);
        span_append(&query->key, name);
        sorter_add(&query->sorter, query_span(query, &query->key),
                   (struct span){(const char *)amount, sizeof *amount});
    }
}

struct stats *stats_read(struct log_reader *logs, const struct filter *filter)
{
    struct stats *stats = query_new(sizeof *stats, logs, filter);
    if (!stats)
        return NULL;
    stats->query.tally.value_size = sizeof(struct amount);
    stats->query.tally.combine = combine;
    add_lines(stats);
    rank_rows(stats);
    for (const struct log_process *log; (log = log_reader_process(logs, stats->logs));
         stats->logs++) {
        stats->log_bytes += log->health.text_bytes;
        stats->stored_bytes += log->stored_bytes;
    }
    return query_result(&stats->query);
}

bool stats_next_row(struct stats *stats, enum grouping grouping, struct stats_row *row)
{
    struct sorter *rows = &stats->query.sorter;
    if (!sorter_seek(rows, grouping))
        return false;
    sorter_take(rows);
    struct span key = rows->key;
    key_take_number(&key); /* The grouping. */
    key_take_number(&key); /* The line count that the rows are sorted by. */
    *row = (struct stats_row){.id.kernel = key_take_text(&key)};
    memcpy(&row->amount, rows->value.data, sizeof row->amount);
    row->label = grouping == BY_SITE ? key_take_text(&key) : span_of("");
    if (grouping == BY_LAUNCH) {
        row->id.number = key_take_number(&key);
        row->process = log_reader_process(stats->query.logs, key_take_number(&key));
    }
    return true;
}

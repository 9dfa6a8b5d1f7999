/* cuscribe stats: how much was printed, and by what. */
#include "query/lines/stats.h"
#include "cli/args/reading.h"

enum { DEFAULT_TOP = 10 };

static struct words compression_ratio(const struct stats *stats)
{
    struct words ratio;
    snprintf(ratio.text, sizeof ratio.text, "%.2f",
             stats->stored_bytes ? (double)stats->log_bytes / (double)stats->stored_bytes : 1);
    return ratio;
}

static void json_row(struct json *json, const struct stats_row *row, enum grouping grouping)
{
    json_open(json, NULL, '{');
    if (row->process) {
        json_id(json, &row->id);
        json_process(json, row->process);
    } else {
        json_name(json, grouping == BY_SITE ? "site" : "kernel", row->id.kernel);
    }
    if (row->label.size)
        json_text(json, "label", row->label);
    json_number(json, "lines", row->amount.lines);
    json_number(json, "bytes", row->amount.bytes);
    json_close(json, '}');
}

static void json_stats(struct json *json, struct stats *stats, uint64_t top)
{
    static const char *const members[] = {"kernels", "launches", "sites"};
    json_open(json, NULL, '{');
    json_number(json, "lines", stats->total.lines);
    json_number(json, "bytes", stats->total.bytes);
    json_number(json, "logs", stats->logs);
    json_number(json, "log_bytes", stats->log_bytes);
    json_number(json, "stored_bytes", stats->stored_bytes);
    json_literal(json, "compression_ratio", compression_ratio(stats).text);
    for (enum grouping grouping = 0; grouping < GROUPINGS; grouping++) {
        json_open(json, members[grouping], '[');
        struct stats_row row;
        for (uint64_t i = 0; i < top && stats_next_row(stats, grouping, &row); i++)
            json_row(json, &row, grouping);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void print_row(FILE *out, const struct stats *stats, const struct stats_row *row)
{
    fprintf(out, "%13s %5.1f%% %11s  ", words_number(row->amount.lines).text,
            100 * (double)row->amount.lines / (double)stats->total.lines,
            words_bytes(row->amount.bytes).text);
    if (row->process)
        print_label(out, row->process);
    if (row->process)
        print_id(out, &row->id);
    else if (row->id.kernel.size)
        print_styled(out, STYLE_NAME, "%.*s", SPAN_ARGS(row->id.kernel));
    else
        fprintf(out, "?%s", row->label.size ? "" : " (compile with -lineinfo to see FILE:LINE)");
    if (row->label.size)
        fprintf(out, " %.*s", SPAN_ARGS(row->label));
    putc('\n', out);
}

static void print_stats(FILE *out, struct stats *stats, uint64_t top)
{
    static const char *const headings[] = {"kernel", "launch", "call site"};
    fprintf(out, "%s, %s printed\n", words_count(stats->total.lines, "line").text,
            words_bytes(stats->total.bytes).text);
    fprintf(out, "%s: %s with tags and notes, %s on disk, compression ratio %s\n",
            words_count(stats->logs, "log").text, words_bytes(stats->log_bytes).text,
            words_bytes(stats->stored_bytes).text, compression_ratio(stats).text);
    for (enum grouping grouping = 0; stats->total.lines && grouping < GROUPINGS; grouping++) {
        putc('\n', out);
        print_styled(out, STYLE_BOLD, "%13s %6s %11s  %s", "lines", "share", "printed",
                     headings[grouping]);
        putc('\n', out);
        struct stats_row row;
        for (uint64_t i = 0; i < top && stats_next_row(stats, grouping, &row); i++)
            print_row(out, stats, &row);
        if (stats->rows[grouping] > top)
            fprintf(out, "%34sand %s more; --top 0 lists all\n", "",
                    words_number(stats->rows[grouping] - top).text);
    }
}

static int stats_main(void)
{
    struct reading reading = READING_DEFAULTS;
    int64_t top = -1;
    while (reading_next_flag(&reading))
        top = args_count(0, UINT32_MAX);
    if (top < 0)
        top = reading.wants_json ? 0 : DEFAULT_TOP;
    struct stats *stats = need_result(stats_read(reading_open(&reading), &reading.filter));
    uint64_t rows = top ? (uint64_t)top : UINT64_MAX;
    if (reading.wants_json)
        json_stats(&reading.json, stats, rows);
    else
        print_stats(reading.out, stats, rows);
    return reading_close(&reading, &stats->query, reading_warn(&reading, &stats->query));
}

static const struct flag own_flags[] = {
    {.id = 'n',
     .name = "top",
     .value = "COUNT",
     .help = "How many rows each table has; 0 for all.",
     .preset = "10, or all with --json"},
    JSON_FLAG("Print one JSON object."),
    COLOR_FLAG,
    {0},
};

const struct verb stats_verb = {
    .name = "stats",
    .operands = READING_OPERANDS,
    .summary = "count lines and bytes by kernel, launch and call site",
    .description = "Shows what printed the most, and how well the logs are compressed. Bytes are "
                   "those that the GPU printed, without tags.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe stats", "Which printf floods the log?"},
                 {"cuscribe stats --grep nan --top 0",
                  "Every kernel and launch that printed a NaN."}},
    .main = stats_main,
};

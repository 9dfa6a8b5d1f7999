/* cuscribe export: writes a log as CSV, or in the Trace Event format that Perfetto opens. */
#include <ctype.h>
#include <fnmatch.h>

#include "cli/args/reading.h"
#include "log/write/compose.h"
#include "query/lines/timeline.h"

enum { FLAG_FORMAT = FLAG_OWN, BROWSER_EVENT_LIMIT = 3000000 };

struct exporter {
    struct query query;
    uint64_t tracks; /* Trace tracks made so far: one for each kernel of each process. */
};

static bool is_plain_number(struct span text)
{
    size_t at = text.data[0] == '-', digits = 0, points = 0;
    for (; at < text.size; at++) {
        digits += isdigit((unsigned char)text.data[at]) != 0;
        points += text.data[at] == '.';
    }
    return digits && points <= 1 && (text.data[0] == '-') + digits + points == text.size;
}

/* Whether a spreadsheet would take `text` for a formula. Text that starts with an apostrophe is
 * guarded too, so that removing one apostrophe always restores the original. */
static bool needs_apostrophe(struct span text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at < text.size && strchr("=+-@\t'", text.data[at]) &&
           !is_plain_number(span_from(text, at));
}

static void put_text(struct buffer *row, struct span text, const char *after)
{
    buffer_puts(row, needs_apostrophe(text) ? "\"'" : "\"");
    for (const char *quote; (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote + 1 - text.data);
        buffer_append(row, text.data, size);
        buffer_puts(row, "\"");
        text = span_from(text, size);
    }
    buffer_append(row, text.data, text.size);
    buffer_puts(row, "\"");
    buffer_puts(row, after);
}

static void put_number(struct buffer *row, uint64_t value, bool known)
{
    if (known)
        log_number(row, value);
    buffer_puts(row, ",");
}

static void put_row(struct buffer *row, const struct log_record *record)
{
    const struct log_entry *line = &record->entry;
    log_seconds(row, line->microseconds);
    buffer_puts(row, ",");
    put_number(row, (uint64_t)record->process->rank, record->process->rank != LOG_NO_RANK);
    put_number(row, record->process->pid, record->process->pid);
    put_text(row, span_is(line->id.kernel, "?") ? span_of("") : line->id.kernel, ",");
    put_number(row, line->id.number, line->id.number);
    for (int axis = 0; axis < 3; axis++)
        put_number(row, line->block[axis], line->has_block);
    for (int axis = 0; axis < 3; axis++)
        put_number(row, line->thread[axis], line->has_thread);
    put_text(row, line->site, ",");
    put_number(row, line->ended_by_newline, true);
    put_text(row, line->text, "\n");
}

static void export_csv(FILE *out, struct exporter *exporter)
{
    fputs("time,rank,pid,kernel,launch,block_x,block_y,block_z,thread_x,thread_y,thread_z,site,"
          "newline,text\n",
          out);
    struct buffer *row = &exporter->query.value;
    for (const struct log_record *line; (line = query_next_line(&exporter->query));) {
        buffer_clear(row);
        put_row(row, line);
        print_span(out, need_span(row));
    }
}

/* Opens a trace event. Its `pid` comes from the log's position among the inputs, because real pids
 * may be unknown, or equal on two hosts. */
static void open_event(struct json *json, const char *phase, struct span name, uint64_t place,
                       uint64_t track)
{
    json_break(json);
    json_open(json, NULL, '{');
    json_string(json, "ph", phase);
    json_text(json, "name", name);
    json_number(json, "pid", place + 1);
    json_number(json, "tid", track);
}

static void add_metadata(struct json *json, const char *what, struct span name, uint64_t place,
                         uint64_t track)
{
    open_event(json, "M", span_of(what), place, track);
    json_open(json, "args", '{');
    json_text(json, "name", name);
    json_close(json, '}');
    json_close(json, '}');
}

/* The `tid` of the track `name` in log `place`, made on first use. Track ids start at FIRST_TRACK,
 * because Perfetto shows a `tid` that equals some `pid` as that process's main thread. */
static uint64_t track_of(struct json *json, struct exporter *exporter, uint64_t place,
                         struct span name)
{
    enum { FIRST_TRACK = 1 << 20 };
    uint64_t *track = need_result(
        query_item(&exporter->query, table_hash(name.data, name.size, place), sizeof *track));
    if (!*track) {
        *track = FIRST_TRACK + ++exporter->tracks;
        add_metadata(json, "thread_name", name, place, *track);
    }
    return *track;
}

static void add_instant(struct json *json, struct exporter *exporter,
                        const struct log_record *record)
{
    const struct log_entry *entry = &record->entry;
    uint64_t place = record->process->place;
    uint64_t track =
        track_of(json, exporter, place, entry->note ? span_of("cuscribe notes") : entry->id.kernel);
    struct span name = entry->note ? entry->type : entry->text.size ? entry->text : span_of(" ");
    open_event(json, "i", name, place, track);
    json_string(json, "s", "t");
    json_string(json, "cat", entry->note ? "note" : "printf");
    json_number(json, "ts", entry->microseconds);
    json_open(json, "args", '{');
    if (entry->note) {
        json_note(json, entry);
    } else {
        json_known(json, "launch", entry->id.number, entry->id.number);
        json_triple_as_text(json, "block", entry->block, entry->has_block);
        json_triple_as_text(json, "thread", entry->thread, entry->has_thread);
        if (entry->site.size)
            json_text(json, "site", entry->site);
    }
    json_close(json, '}');
    json_close(json, '}');
}

/* Opens the begin or end event of a launch's slice. These are asynchronous events, because launches
 * can overlap without nesting, which ordinary slices may not. */
static void open_slice_event(struct json *json, const char *phase, struct span name, uint64_t place,
                             uint64_t serial, uint64_t microseconds)
{
    open_event(json, phase, name, place, 0);
    json_string(json, "cat", "launch");
    json_number(json, "id", serial);
    json_number(json, "ts", microseconds);
}

static void add_slices(struct json *json, struct query *query)
{
    struct log_id id;
    uint64_t place, serial = 0;
    for (const struct launch_slice *slice; (slice = timeline_next(query, &place, &id));) {
        buffer_clear(&query->value);
        buffer_printf(&query->value, "%.*s launches", SPAN_ARGS(id.kernel));
        struct span name = need_span(&query->value);
        open_slice_event(json, "b", name, place, ++serial, slice->first);
        json_open(json, "args", '{');
        json_id(json, &id);
        json_number(json, "lines", slice->lines);
        json_triple_as_text(json, "grid", slice->grid, slice->has_shape);
        json_triple_as_text(json, "block", slice->block, slice->has_shape);
        json_close(json, '}');
        json_close(json, '}');
        open_slice_event(json, "e", name, place, serial, slice->last + 1);
        json_close(json, '}');
    }
}

static void export_trace(struct json *json, struct exporter *exporter)
{
    struct query *query = &exporter->query;
    uint64_t lines = 0;
    json_open(json, NULL, '{');
    json_open(json, "traceEvents", '[');
    for (const struct log_record *record; (record = query_next(query));) {
        if (record->entry.note != NOTE_LAUNCH && record->entry.note != NOTE_END)
            add_instant(json, exporter, record);
        timeline_add(query, record);
        lines += !record->entry.note;
    }
    add_slices(json, query);
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(query->logs, place)); place++) {
        struct span command = log_field(&process->head, KEY_COMMAND);
        struct span name = process->label ? span_of(process->label) : command;
        add_metadata(json, "process_name", name.size ? name : span_of("GPU output"), place, 0);
    }
    json_close(json, ']');
    json_close(json, '}');
    if (lines > BROWSER_EVENT_LIMIT)
        output_warn("a browser may not cope with %s; narrow them with --launch, --block or --grep",
                    words_count(lines, "event").text);
}

static bool wants_csv(const char *format, const char *output)
{
    if (!format)
        return output && fnmatch("*.csv", output, FNM_CASEFOLD) == 0;
    if (strcmp(format, "csv") != 0 && strcmp(format, "perfetto") != 0)
        usage_error("bad --format '%s': expected perfetto or csv", format);
    return strcmp(format, "csv") == 0;
}

static int export_main(void)
{
    struct reading reading = READING_DEFAULTS;
    const char *format = NULL, *output = NULL;
    for (int flag; (flag = reading_next_flag(&reading));)
        *(flag == 'o' ? &output : &format) = optarg;
    reading.output_path = output && strcmp(output, "-") != 0 ? output : NULL;
    bool csv = reading.inputs.merge = wants_csv(format, reading.output_path);
    struct exporter *exporter =
        need_result(query_new(sizeof *exporter, reading_open(&reading), &reading.filter));
    if (csv)
        export_csv(reading.out, exporter);
    else
        export_trace(&reading.json, exporter);
    return reading_close(&reading, &exporter->query, reading_warn(&reading, &exporter->query));
}

static const struct flag own_flags[] = {
    {.id = FLAG_FORMAT,
     .name = "format",
     .value = "perfetto|csv",
     .help = "A trace in JSON for ui.perfetto.dev, or a table with a row for each line.",
     .preset = "csv if the output's name ends in .csv, and otherwise perfetto"},
    {.id = 'o', .name = "output", .value = "FILE", .help = "Where to write.", .preset = "stdout"},
    {0},
};

const struct verb export_verb = {
    .name = "export",
    .operands = READING_OPERANDS,
    .summary = "write a Perfetto trace or CSV",
    .description = "In a trace, each line is an instant on its kernel's track, and each launch a "
                   "slice from its first line to its last. In CSV, text that a spreadsheet would "
                   "take for a formula gets an apostrophe in front.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe export -o trace.json", "Then open it at ui.perfetto.dev."},
                 {"cuscribe export --kernel reduce -o lines.csv",
                  "Then pandas.read_csv('lines.csv')."}},
    .main = export_main,
};

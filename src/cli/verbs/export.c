/* cuscribe export: writes a log as a table, as JSON lines, or in the Trace Event format that
 * Perfetto opens. */
#include <stdlib.h>
#include <strings.h>

#include "base/digits.h"
#include "cli/args/reading.h"
#include "log/write/compose.h"
#include "query/lines/timeline.h"
#include "query/store.h"

enum { FLAG_FORMAT = FLAG_OWN, BROWSER_EVENT_LIMIT = 3000000 };

enum { RECENT_MOMENTS = 1 << 16, TRACK_BYTES = 16 << 20 };

/* How many instants a track has within one microsecond. */
struct moment {
    uint64_t tid, microseconds;
    uint32_t instants;
};

struct exporter {
    struct query query;
    uint64_t tracks; /* Trace tracks made so far: one for each kernel of each process. */
    struct store known_tracks;
    uint64_t place; /* Of the log that `known_tracks` is for. */
    struct moment moments[RECENT_MOMENTS];
};

enum format { FORMAT_PERFETTO, FORMAT_CSV, FORMAT_TSV, FORMAT_JSONL, FORMAT_COUNT };

static const struct {
    const char *name, *suffix;
} formats[] = {
    [FORMAT_PERFETTO] = {"perfetto", ".json"},
    [FORMAT_CSV] = {"csv", ".csv"},
    [FORMAT_TSV] = {"tsv", ".tsv"},
    [FORMAT_JSONL] = {"jsonl", ".jsonl"},
};

/* Whether the text is one decimal number, infinity or NaN, as printf writes them. */
static bool is_plain_number(struct span text)
{
    char copy[512], *end;
    if (text.size >= sizeof copy)
        return false;
    *span_copy(copy, text) = '\0';
    (void)strtod(copy, &end);
    return end > copy && !end[strspn(end, " ")] && !strpbrk(copy, "xX(\t");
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

static void put_number(struct buffer *row, uint64_t value, bool known, const char *after)
{
    if (known)
        log_number(row, value);
    buffer_puts(row, after);
}

static void put_row(struct buffer *row, const struct log_record *record, const char *separator)
{
    const struct log_entry *line = &record->entry;
    const struct log_process *process = record->process;
    if (line->microseconds != TIME_UNKNOWN)
        log_seconds(row, line->microseconds);
    buffer_puts(row, separator);
    put_number(row, (uint64_t)process->rank, process->rank != LOG_NO_RANK, separator);
    put_number(row, process->pid, process->pid, separator);
    put_text(row, span_is(line->id.kernel, "?") ? span_of("") : line->id.kernel, separator);
    put_number(row, line->id.number, line->id.number, separator);
    for (int axis = 0; axis < 3; axis++)
        put_number(row, line->block[axis], line->has_block, separator);
    for (int axis = 0; axis < 3; axis++)
        put_number(row, line->thread[axis], line->has_thread, separator);
    put_text(row, line->site, separator);
    put_number(row, line->ended_by_newline, true, separator);
    put_text(row, line->text, "\n");
}

static void export_table(FILE *out, struct query *query, const char *separator)
{
    static const char header[] = "time,rank,pid,kernel,launch,block_x,block_y,block_z,"
                                 "thread_x,thread_y,thread_z,site,newline,text\n";
    for (const char *at = header; *at; at++)
        putc(*at == ',' ? *separator : *at, out);
    for (const struct log_record *line; (line = query_next_line(query));) {
        buffer_clear(&query->value);
        put_row(&query->value, line, separator);
        print_span(out, need_span(&query->value));
    }
}

static void export_json_lines(struct json *json, struct query *query)
{
    for (const struct log_record *line; (line = query_next_line(query));) {
        json_open(json, NULL, '{');
        json_line(json, &line->entry);
        json_process(json, line->process);
        json_close(json, '}');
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

struct track {
    uint64_t tid;
    uint64_t time, placed_at; /* Of its last instant, in microseconds. */
};

/* The track `name` in log `place`, made on first use. Track ids start at FIRST_TRACK, because
 * Perfetto shows a `tid` that equals some `pid` as that process's main thread. Past some
 * 140,000 kernels the tracks are forgotten, and a kernel that returns gets a second one. */
static struct track *track_of(struct json *json, struct exporter *exporter, uint64_t place,
                              struct span name)
{
    enum { FIRST_TRACK = 1 << 20 };
    struct store *known = &exporter->known_tracks;
    if (place != exporter->place || known->bytes > TRACK_BYTES)
        store_clear(&exporter->query, known);
    exporter->place = place;
    struct track *track =
        need_result(store_item(&exporter->query, known, span_hash(name, 0), sizeof *track));
    if (!track->tid) {
        track->tid = FIRST_TRACK + ++exporter->tracks;
        add_metadata(json, "thread_name", name, place, track->tid);
    }
    return track;
}

/* Perfetto stacks instants of equal time in a row each, and a warp's lines all have one time. So
 * they are put 2 ns apart, which rounding to nanoseconds cannot undo. Those that do not fit into
 * their microsecond go to the next one with room. */
static void add_own_time(struct json *json, struct exporter *exporter, struct track *track,
                         uint64_t microseconds)
{
    enum { SPACING = 2, ROOM = 1000 / SPACING };
    uint64_t at = microseconds == track->time ? track->placed_at : microseconds;
    struct moment *moment;
    for (;; at++) {
        moment = &exporter->moments[(table_index(track->tid, 32) + at) % RECENT_MOMENTS];
        if (moment->tid != track->tid || moment->microseconds != at)
            *moment = (struct moment){track->tid, at, 0};
        if (moment->instants < ROOM)
            break;
    }
    track->time = microseconds;
    track->placed_at = at;
    char text[2 * DIGITS_ROOM], *end = digits_put(text, at);
    *end++ = '.';
    *digits_put_padded(end, SPACING * moment->instants++, 3) = '\0';
    json_literal(json, "ts", text);
}

static void add_instant(struct json *json, struct exporter *exporter,
                        const struct log_record *record)
{
    const struct log_entry *entry = &record->entry;
    uint64_t place = record->process->place;
    if (entry->microseconds == TIME_UNKNOWN)
        output_fail("%s: a trace needs times, which these lines lack; try --format=csv",
                    record->process->path);
    struct track *track =
        track_of(json, exporter, place, entry->note ? span_of("cuscribe notes") : entry->id.kernel);
    struct span name = entry->note ? entry->type : entry->text.size ? entry->text : span_of(" ");
    open_event(json, "i", name, place, track->tid);
    json_string(json, "s", "t");
    json_string(json, "cat", entry->note ? "note" : "printf");
    add_own_time(json, exporter, track, entry->microseconds);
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

static enum format choose_format(const char *name, const char *output)
{
    const char *suffix = output ? strrchr(basename(output), '.') : NULL;
    if (!name && !suffix)
        return FORMAT_PERFETTO;
    for (enum format format = 0; format < FORMAT_COUNT; format++)
        if (name ? strcmp(name, formats[format].name) == 0
                 : strcasecmp(suffix, formats[format].suffix) == 0)
            return format;
    if (name)
        usage_error("bad --format '%s': expected perfetto, csv, tsv or jsonl", name);
    usage_error("no format goes with '%s': use .json, .csv, .tsv or .jsonl, or give --format",
                suffix);
}

static int export_main(void)
{
    struct reading reading = READING_DEFAULTS;
    const char *format_name = NULL, *output = NULL;
    for (int flag; (flag = reading_next_flag(&reading));)
        *(flag == 'o' ? &output : &format_name) = optarg;
    reading.output_path = output && strcmp(output, "-") != 0 ? output : NULL;
    enum format format = choose_format(format_name, reading.output_path);
    reading.inputs.merge = format != FORMAT_PERFETTO;
    struct exporter *exporter =
        need_result(query_new(sizeof *exporter, reading_open(&reading), &reading.filter));
    if (format == FORMAT_PERFETTO)
        export_trace(&reading.json, exporter);
    else if (format == FORMAT_JSONL)
        export_json_lines(&reading.json, &exporter->query);
    else
        export_table(reading.out, &exporter->query, format == FORMAT_TSV ? "\t" : ",");
    return reading_close(&reading, &exporter->query, reading_warn(&reading, &exporter->query));
}

static const struct flag own_flags[] = {
    {.id = FLAG_FORMAT,
     .name = "format",
     .value = "perfetto|csv|tsv|jsonl",
     .help = "A trace in JSON for ui.perfetto.dev, a table with a row for each line, or the "
             "objects of `show --json`.",
     .preset = "what the output's suffix says, with .json or none for perfetto"},
    {.id = 'o', .name = "output", .value = "FILE", .help = "Where to write.", .preset = "stdout"},
    {0},
};

const struct verb export_verb = {
    .name = "export",
    .operands = READING_OPERANDS,
    .summary = "write a Perfetto trace, CSV, TSV or JSON lines",
    .description =
        "In a trace, each line is an instant on its kernel's track, and each launch a "
        "slice from its first line to its last. In a table, text that a spreadsheet would "
        "take for a formula gets an apostrophe in front.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe export -o trace.json", "Then open it at ui.perfetto.dev."},
                 {"cuscribe export --kernel reduce -o lines.csv",
                  "Then pandas.read_csv('lines.csv')."}},
    .main = export_main,
};

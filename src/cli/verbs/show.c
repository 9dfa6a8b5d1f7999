/* cuscribe show: prints the lines that pass the filters. */
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/args/reading.h"
#include "cli/render/caller.h"
#include "log/escape.h"
#include "query/lines/context.h"
#include "query/lines/lines.h"

enum {
    FLAG_FOLD = FLAG_OWN,
    FLAG_TEXT,
    FLAG_NO_TIME,
    FLAG_NOTES,
    FLAG_TAIL,
    FLAG_AS_PRINTED,
    FLAG_BLAME
};

struct show {
    struct reading reading;
    bool sort, folding, text_only, no_time, notes;
    struct fold fold;

    bool as_printed, is_on_terminal;
    bool count_only, has_context, has_tail;
    uint32_t context, tail;
    bool is_counting;    /* This pass only counts lines, for --count or --tail. */
    uint64_t seen;       /* Lines that have passed the filters in this pass. */
    uint64_t skip, most; /* Lines are printed while skip <= seen < most. */
    bool blames;
    struct kept *first_line; /* Kept for --blame. */
};

static void emit_json(struct json *json, const struct log_record *record,
                      const struct repeats *repeats)
{
    json_open(json, NULL, '{');
    if (record->entry.note)
        json_note(json, &record->entry);
    else
        json_line(json, &record->entry);
    if (repeats)
        json_repeats(json, repeats);
    if (record->entry.note != NOTE_HEAD)
        json_process(json, record->process);
    json_close(json, '}');
}

static void emit_tagged(const struct show *show, const struct log_record *record,
                        const struct repeats *repeats)
{
    FILE *out = show->reading.out;
    const struct log_entry *entry = &record->entry;
    print_label(out, record->process);
    if (entry->note) {
        print_styled(out, STYLE_DIM, "# %.*s time=%s%.*s", SPAN_ARGS(entry->type),
                     words_seconds(entry->microseconds).text, SPAN_ARGS(entry->text));
        putc('\n', out);
    } else if (entry->whole.size && entry->text.size && !record->process->shift && !show->no_time &&
               !color_is_on()) {
        print_span(out, entry->whole);
        putc_unlocked('\n', out);
    } else {
        print_line(out, entry, repeats, !show->no_time);
    }
}

static void print_as_printed(const struct show *show, const struct log_entry *line)
{
    static struct buffer bytes;
    buffer_clear(&bytes);
    (show->is_on_terminal ? log_restore_styles : log_unescape)(&bytes, line->text);
    print_span(show->reading.out, need_span(&bytes));
    if (line->ended_by_newline)
        putc_unlocked('\n', show->reading.out);
}

static void print_record(struct show *show, const struct log_record *record,
                         const struct repeats *repeats)
{
    FILE *out = show->reading.out;
    if (show->reading.wants_json) {
        emit_json(&show->reading.json, record, repeats);
    } else if (show->as_printed) {
        print_as_printed(show, &record->entry);
    } else if (show->text_only) {
        if (repeats)
            fprintf(out, "%7" PRIu64 " ", repeats->count);
        print_span(out, record->entry.text);
        putc_unlocked('\n', out);
    } else {
        emit_tagged(show, record, repeats);
    }
}

static void emit(void *context, const struct log_record *record, const struct repeats *repeats)
{
    struct show *show = context;
    if (show->seen >= show->most)
        return;
    if (!show->is_counting && show->seen >= show->skip) {
        print_record(show, record, repeats);
        if (show->blames && !show->first_line && !record->entry.note)
            show->first_line = query_keep(show->fold.query, record);
    }
    show->seen += !record->entry.note;
}

static void emit_in_context(void *context, const struct log_record *record, bool after_gap)
{
    struct show *show = context;
    if (show->seen++ && after_gap && !show->reading.wants_json)
        fputs("--\n", show->reading.out);
    print_record(show, record, NULL);
}

static void emit_or_fold(struct show *show, const struct log_record *record)
{
    if (show->folding)
        fold_add(&show->fold, record);
    else
        emit(show, record, NULL);
}

static void show_sorted(struct show *show, struct query *query)
{
    lines_sort(query, false, false);
    for (struct log_record record; sorter_take(&query->sorter); emit_or_fold(show, &record)) {
        uint64_t place = lines_unpack(&query->sorter.key, query->sorter.value, &record.entry);
        record.process = log_reader_process(query->logs, place);
    }
}

/* Called under --follow before each wait for more lines; returns whether to go on. It polls stdout,
 * because with nothing to write, a closed pipe would go unnoticed. */
static bool flush_when_idle(void *context)
{
    struct show *show = context;
    fold_flush(&show->fold);
    output_flush(show->reading.out);
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, 0) > 0)
        exit(EXIT_SUCCESS);
    return !show->is_counting && show->seen < show->most;
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static void refuse_conflicts(const struct show *show)
{
    const struct log_inputs *inputs = &show->reading.inputs;
    if (inputs->on_idle && show->sort)
        usage_error("--sort needs the whole log, so it cannot --follow");
    for (size_t i = 0; inputs->on_idle && i < inputs->count; i++)
        if (is_stream(inputs->paths[i]))
            usage_error("--follow takes logs and folders, not a pipe");
    if (show->notes && (show->sort || show->folding || show->text_only))
        usage_error("--notes does not go with --sort, --fold or --text");
    if (show->reading.wants_json && (show->text_only || show->no_time))
        usage_error("--json does not go with --text or --no-time");
    if (inputs->on_idle && (show->count_only || show->has_context || show->reading.wants_last))
        usage_error("--count, --context and --launch last need the whole log, so cannot --follow");
    if (show->as_printed &&
        (show->reading.wants_json || show->folding || show->notes || show->text_only))
        usage_error("--as-printed does not go with --json, --fold, --notes or --text");
    if (show->has_context && !show->reading.filter.text)
        usage_error("--context needs --grep PATTERN");
    if (show->has_context && (show->folding || show->notes || show->count_only || show->has_tail))
        usage_error("--context does not go with --fold, --notes, --count or --tail");
    if (show->has_tail && (show->count_only || show->most != UINT64_MAX))
        usage_error("--tail does not go with --count or --max-count");
    if (show->blames &&
        (inputs->on_idle || show->count_only || show->has_context || show->reading.wants_json))
        usage_error("--blame does not go with --follow, --count, --context or --json");
}

static void parse_flag(struct show *show, int flag)
{
    show->sort |= flag == 's';
    show->folding |= flag == FLAG_FOLD;
    show->text_only |= flag == FLAG_TEXT;
    show->no_time |= flag == FLAG_NO_TIME;
    show->notes |= flag == FLAG_NOTES;
    show->as_printed |= flag == FLAG_AS_PRINTED;
    show->blames |= flag == FLAG_BLAME;
    show->count_only |= flag == 'c';
    show->has_context |= flag == 'C';
    show->has_tail |= flag == FLAG_TAIL;
    if (flag == 'f')
        show->reading.inputs.on_idle = flush_when_idle;
    else if (flag == 'C')
        show->context = args_count(0, CONTEXT_LIMIT);
    else if (flag == FLAG_TAIL)
        show->tail = args_count(0, UINT32_MAX);
    else if (flag == 'm')
        show->most = args_count(0, UINT32_MAX);
}

/* Makes one pass over the logs, and returns the finished query. */
static struct query *show_lines(struct show *show)
{
    struct reading *reading = &show->reading;
    struct query *query = need_result(query_new(sizeof *query, reading->logs, &reading->filter));
    show->fold.query = query;
    show->seen = 0;
    if (show->has_context) {
        context_lines(query,
                      &(struct context_request){show->context, show->most, emit_in_context, show});
    } else if (show->sort) {
        show_sorted(show, query);
    } else {
        for (const struct log_record *record;
             show->seen < show->most && (record = query_next(query));)
            if (show->notes || !record->entry.note)
                emit_or_fold(show, record);
        reading->stopped_early = show->seen >= show->most;
    }
    fold_flush(&show->fold);
    return query;
}

/* A pass of its own, since the frames' notes are far ahead of the line. */
static void print_blame(const struct show *show)
{
    const struct reading *reading = &show->reading;
    const struct kept *line = show->first_line;
    struct query *query = need_result(query_new(sizeof *query, reading->logs, &FILTER_ALL));
    struct caller caller = callers_of_printer(query, line->process, &line->entry.id);
    print_label(reading->out, line->process);
    print_id(reading->out, &line->entry.id);
    if (caller.frame_count || caller.range_count)
        fputs(" was launched\n", reading->out);
    else
        fputs(line->entry.id.number ? " has no stack in the log; record with `run --blame`\n"
                                    : " is no known launch, so it has no stack\n",
              reading->out);
    print_caller(reading->out, &caller, false);
    free_result(query);
}

static int show_main(void)
{
    struct show show = {READING_DEFAULTS, .fold = {.emit = emit, .context = &show},
                        .most = UINT64_MAX};
    struct reading *reading = &show.reading;
    for (int flag; (flag = reading_next_flag(reading));)
        parse_flag(&show, flag);
    refuse_conflicts(&show);
    show.is_on_terminal = isatty(STDOUT_FILENO);
    reading->inputs.context = &show;
    reading->inputs.merge = !show.sort;
    reading->filter.tags.skip_launch_notes = !show.notes;
    reading_open(reading);

    /* --tail counts the lines in a first pass and prints in a second, so that no lines are held in
     * memory. */
    show.is_counting = show.count_only || show.has_tail;
    struct query *query = show_lines(&show);
    if (show.count_only) {
        fprintf(show.reading.out, "%" PRIu64 "\n", show.seen);
    } else if (show.has_tail) {
        free_result(query);
        show.skip = show.seen > show.tail ? show.seen - show.tail : 0;
        show.is_counting = false;
        query = show_lines(&show);
    }
    int status = reading_warn(reading, query);
    if (show.first_line)
        print_blame(&show);
    return reading_close(reading, query, status);
}

static const struct flag own_flags[] = {
    {.id = 'f', .name = "follow", .help = "Keep printing as the logs grow, until they are closed."},
    {.id = 's',
     .name = "sort",
     .help = "Order by rank, kernel, launch, block and thread. Each thread keeps its own order."},
    {.id = FLAG_FOLD,
     .name = "fold",
     .help =
         "Print a launch's equal lines once, with a count and the range of blocks and threads."},
    {.id = FLAG_TAIL, .name = "tail", .value = "N", .help = "Print only the last N lines."},
    {.id = 'm', .name = "max-count", .value = "N", .help = "Stop after N lines."},
    {.id = 'c', .name = "count", .help = "Print only how many lines there are."},
    {.id = 'C',
     .name = "context",
     .value = "N",
     .help = "With --grep, also the N lines that the same thread printed before and after. The "
             "order is that of --sort."},
    {.id = FLAG_TEXT, .name = "text", .help = "Print only the text, with no tag."},
    {.id = FLAG_AS_PRINTED,
     .name = "as-printed",
     .help = "Print the very bytes that the GPU did. On a terminal, control characters other than "
             "colours and carriage returns stay escaped."},
    {.id = FLAG_NO_TIME, .name = "no-time", .help = "Leave out the time."},
    {.id = FLAG_NOTES, .name = "notes", .help = "Print the log's notes too."},
    {.id = FLAG_BLAME,
     .name = "blame",
     .help = "End with the NVTX ranges and the host's stack of the first line's launch, from a log "
             "of `run --blame`."},
    JSON_FLAG("Print one JSON object a line."),
    COLOR_FLAG,
    {0},
};

const struct verb show_verb = {
    .name = "show",
    .operands = READING_OPERANDS,
    .summary = "print a log's lines, filtered, sorted or folded",
    .description =
        "Prints what the GPU printed. With no argument it reads the newest run in the log "
        "folder. Several logs are merged by time, which then counts from the earliest "
        "one's start.\nExits 1 if a log is damaged, and 2 if one cannot be read.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe show -k 'reduce*' -b 2,1,0 -t 0-31", "One warp of one block."},
                 {"cuscribe show --launch step#40 --grep 'nan|inf' --fold", "Who saw a bad value."},
                 {"cuscribe show --sort --no-time > run.txt",
                  "The same text for each run that agrees."},
                 {"cuscribe show -f", "Follow the job that is running."}},
    .main = show_main,
};

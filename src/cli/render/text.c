#include "text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "log/escape.h"
#include "log/write/compose.h"

enum { FAILED_CALLS_SHOWN = 5 };

static bool colored;

static bool terminal_wants_color(void)
{
    const char *no_color = getenv("NO_COLOR");
    return terminal_takes_escapes(STDOUT_FILENO) && !(no_color && *no_color);
}

bool color_set(const char *when)
{
    bool automatic = !when || strcmp(when, "auto") == 0;
    colored = automatic ? terminal_wants_color() : strcmp(when, "always") == 0;
    return automatic || colored || strcmp(when, "never") == 0;
}

bool color_is_on(void)
{
    return colored;
}

const char *style(enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\33[m",  [STYLE_DIM] = "\33[2m",      [STYLE_BOLD] = "\33[1m",
        [STYLE_GOOD] = "\33[32m", [STYLE_WARNING] = "\33[33m", [STYLE_BAD] = "\33[1;31m",
        [STYLE_NAME] = "\33[36m",
    };
    return colored ? sequences[style] : "";
}

void print_styled(FILE *out, enum style chosen, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(style(chosen), out);
    vfprintf(out, format, arguments);
    fputs(style(STYLE_PLAIN), out);
    va_end(arguments);
}

struct words words_extent(const struct extent *extent)
{
    struct words words = {"?"};
    char *to = words.text;
    for (int axis = 0; extent->known && axis < 3; axis++) {
        to += sprintf(to, "%s%u", axis ? "," : "", extent->box.low[axis]);
        if (extent->box.high[axis] != extent->box.low[axis])
            to += sprintf(to, "-%u", extent->box.high[axis]);
    }
    return words;
}

static void put_styled(struct buffer *row, enum style chosen, const char *text)
{
    buffer_puts(row, style(chosen));
    buffer_puts(row, text);
}

static void put_id(struct buffer *row, const struct log_id *id)
{
    put_styled(row, STYLE_NAME, "");
    buffer_append(row, id->kernel.data, id->kernel.size);
    buffer_puts(row, id->number ? "#" : "#?");
    if (id->number)
        log_number(row, id->number);
    put_styled(row, STYLE_PLAIN, "");
}

void print_id(FILE *out, const struct log_id *id)
{
    static struct buffer row;
    buffer_clear(&row);
    put_id(&row, id);
    print_span(out, need_span(&row));
}

void print_readable(FILE *out, struct span value, int indent)
{
    for (size_t size; value.size; value = span_from(value, size)) {
        size = ESCAPE_SIZE;
        if (span_starts_with(value, "\\x22"))
            putc('"', out);
        else if (span_starts_with(value, "\\x20"))
            putc(' ', out);
        else if (span_starts_with(value, "\\x0a"))
            fprintf(out, "%s%*s", indent ? "\n" : " ", indent, "");
        else
            print_span(out, (struct span){value.data, size = 1});
    }
}

static void put_index(struct buffer *row, const uint32_t *index, const struct extent *extent)
{
    if (extent)
        buffer_puts(row, words_extent(extent).text);
    else
        log_triple(row, index);
    buffer_puts(row, ")");
}

void print_line(FILE *out, const struct log_entry *line, const struct repeats *repeats,
                bool with_time)
{
    static struct buffer row;
    buffer_clear(&row);
    if (repeats && repeats->count == 1)
        repeats = NULL;
    if (with_time && line->microseconds != TIME_UNKNOWN) {
        put_styled(&row, STYLE_DIM, "");
        log_seconds(&row, line->microseconds);
        put_styled(&row, STYLE_PLAIN, " ");
    }
    put_id(&row, &line->id);
    put_styled(&row, STYLE_WARNING, " b(");
    put_index(&row, line->has_block ? line->block : NULL, repeats ? &repeats->blocks : NULL);
    put_styled(&row, STYLE_GOOD, " t(");
    put_index(&row, line->has_thread ? line->thread : NULL, repeats ? &repeats->threads : NULL);
    put_styled(&row, STYLE_PLAIN, " ");
    if (repeats)
        buffer_printf(&row, "%sx%" PRIu64 "%s ", style(STYLE_BOLD), repeats->count,
                      style(STYLE_PLAIN));
    put_styled(&row, STYLE_DIM, "");
    buffer_append(&row, line->site.data, line->site.size);
    buffer_puts(&row, line->site.size ? " " : "");
    buffer_puts(&row, line->ended_by_newline ? "|" : "+");
    put_styled(&row, STYLE_PLAIN, " ");
    buffer_append(&row, line->text.data, line->text.size);
    buffer_puts(&row, "\n");
    print_span(out, need_span(&row));
}

void print_label(FILE *out, const struct log_process *process)
{
    if (process->label) {
        print_span(out, span_of(process->label));
        print_span(out, span_of(": "));
    }
}

void print_process(FILE *out, const struct log_process *process)
{
    print_styled(out, STYLE_BOLD, "%s", process->path);
    if (process->pid) {
        fprintf(out, " (");
        if (process->rank != LOG_NO_RANK)
            fprintf(out, "rank %d, ", process->rank);
        fprintf(out, "pid %" PRIu64 " on %.*s)", process->pid,
                SPAN_ARGS(log_field(&process->head, KEY_HOST)));
    } else if (process->label) {
        fprintf(out, " (%s)", process->label);
    } else if (process->rank != LOG_NO_RANK) {
        fprintf(out, " (rank %d)", process->rank);
    }
}

static void print_if_known(FILE *out, const struct log_entry *note, enum log_key key,
                           const char *before, const char *after)
{
    if (log_field(note, key).size)
        fprintf(out, "%s%.*s%s", before, FIELD_ARGS(note, key), after);
}

void print_launch_shape(FILE *out, const struct log_entry *note)
{
    print_if_known(out, note, KEY_GRID, " grid(", ")");
    print_if_known(out, note, KEY_BLOCK, " block(", ")");
    print_if_known(out, note, KEY_DEVICE, " device ", "");
    print_if_known(out, note, KEY_STREAM, " stream ", "");
}

static void print_failure(FILE *out, const struct log_entry *note)
{
    bool is_error = note->note == NOTE_ERROR, is_load = note->note == NOTE_LOAD_FAILED;
    print_styled(out, STYLE_BAD, "  %s",
                 is_error  ? "first error"
                 : is_load ? "load failed"
                           : "launch failed");
    fprintf(out, " at %s s", words_seconds(note->microseconds).text);
    print_if_known(out, note, is_error ? KEY_NAME : KEY_ERROR, ": ", "");
    print_if_known(out, note, KEY_CODE, " (", ")");
    if (is_error) {
        print_if_known(out, note, KEY_CALL, ", reported by ", "");
        if (!log_field(note, KEY_CALL).size)
            fprintf(out, ", noticed by cuscribe");
    } else if (is_load) {
        print_if_known(out, note, KEY_TARGETS, "\n    the image is for ", "");
        print_if_known(out, note, KEY_TOOLKIT, ", from CUDA ", "");
        print_if_known(out, note, KEY_GPU, "\n    the GPU is ", "");
        print_if_known(out, note, KEY_DRIVER, "\n    the driver is for CUDA ", "");
    } else {
        fprintf(out, "\n    ");
        print_id(out, &note->id);
        print_launch_shape(out, note);
        print_if_known(out, note, KEY_LIMIT, "\n    ", "");
    }
    putc('\n', out);
}

void print_failures(FILE *out, const struct notes *failures)
{
    uint64_t failed_calls = 0;
    QUEUE_EACH (note, &failures->list)
        if (note->entry.note == NOTE_ERROR || ++failed_calls <= FAILED_CALLS_SHOWN)
            print_failure(out, &note->entry);
    if (failed_calls > FAILED_CALLS_SHOWN || notes_dropped(failures, NOTE_LAUNCH_FAILED) ||
        notes_dropped(failures, NOTE_LOAD_FAILED))
        fprintf(out, "  more launches or loads failed; `cuscribe show --notes` has them\n");
}

static void print_run(FILE *out, const struct block_run *run, const struct grid *grid)
{
    uint32_t first[3], last[3];
    grid_block(grid, run->first, first);
    grid_block(grid, run->last, last);
    struct extent extent = {0};
    extent_add(&extent, first, true);
    extent_add(&extent, last, true);
    uint64_t volume = 1;
    for (int axis = 0; axis < 3; axis++)
        volume *= last[axis] >= first[axis] ? last[axis] - first[axis] + 1 : 0;
    if (volume == run->last - run->first + 1)
        fprintf(out, "b(%s)", words_extent(&extent).text);
    else
        fprintf(out, "b(%s)..b(%s)", words_triple(first).text, words_triple(last).text);
}

void print_block_set(FILE *out, const struct block_set *set, const struct grid *grid)
{
    for (size_t i = 0; i < set->run_count; i++) {
        fprintf(out, "%s", i ? " " : "");
        print_run(out, &set->runs[i], grid);
    }
    if (set->named < set->count)
        fprintf(out, " and %s more", words_number(set->count - set->named).text);
}

void print_warps(FILE *out, uint64_t warps)
{
    fprintf(out, "warp%s", warps & (warps - 1) ? "s" : "");
    const char *separator = " ";
    for (unsigned first = 0, end; first < WARPS_PER_BLOCK; first = end + 1) {
        for (end = first; warps >> end & 1;)
            end++;
        if (end == first)
            continue;
        fprintf(out, "%s%u", separator, first);
        if (end > first + 1)
            fprintf(out, "-%u", end - 1);
        separator = ",";
    }
}

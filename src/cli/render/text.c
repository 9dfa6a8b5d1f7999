#include "text.h"

#include "log/escape.h"
#include "log/write/compose.h"

enum { REFUSALS_SHOWN = 5 };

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

static void put_styled(struct buffer *out, enum style chosen, const char *text)
{
    buffer_puts(out, style(chosen));
    buffer_puts(out, text);
}

static void put_id(struct buffer *out, const struct log_id *id)
{
    put_styled(out, STYLE_NAME, "");
    buffer_append(out, id->kernel.data, id->kernel.size);
    buffer_puts(out, id->number ? "#" : "#?");
    if (id->number)
        log_number(out, id->number);
    put_styled(out, STYLE_PLAIN, "");
}

void print_id(const struct log_id *id)
{
    static struct buffer out;
    buffer_clear(&out);
    put_id(&out, id);
    print_span(need_span(&out));
}

void print_readable(struct span value, int indent)
{
    for (size_t size; value.size; value = span_from(value, size)) {
        size = ESCAPE_SIZE;
        if (span_starts_with(value, "\\x22"))
            putchar('"');
        else if (span_starts_with(value, "\\x20"))
            putchar(' ');
        else if (span_starts_with(value, "\\x0a"))
            printf("%s%*s", indent ? "\n" : " ", indent, "");
        else
            print_span((struct span){value.data, size = 1});
    }
}

static void put_index(struct buffer *out, const uint32_t *index, const struct extent *extent)
{
    if (extent)
        buffer_puts(out, words_extent(extent).text);
    else
        log_triple(out, index);
    buffer_puts(out, ")");
}

void print_line(const struct log_entry *line, const struct repeats *repeats, bool with_time)
{
    static struct buffer out;
    buffer_clear(&out);
    if (repeats && repeats->count == 1)
        repeats = NULL;
    if (with_time) {
        put_styled(&out, STYLE_DIM, "");
        log_seconds(&out, line->microseconds);
        put_styled(&out, STYLE_PLAIN, " ");
    }
    put_id(&out, &line->id);
    put_styled(&out, STYLE_WARNING, " b(");
    put_index(&out, line->has_block ? line->block : NULL, repeats ? &repeats->blocks : NULL);
    put_styled(&out, STYLE_GOOD, " t(");
    put_index(&out, line->has_thread ? line->thread : NULL, repeats ? &repeats->threads : NULL);
    put_styled(&out, STYLE_PLAIN, " ");
    if (repeats)
        buffer_printf(&out, "%sx%" PRIu64 "%s ", style(STYLE_BOLD), repeats->count,
                      style(STYLE_PLAIN));
    put_styled(&out, STYLE_DIM, "");
    buffer_append(&out, line->site.data, line->site.size);
    buffer_puts(&out, line->site.size ? " " : "");
    buffer_puts(&out, line->ended_by_newline ? "|" : "+");
    put_styled(&out, STYLE_PLAIN, " ");
    buffer_append(&out, line->text.data, line->text.size);
    buffer_puts(&out, "\n");
    print_span(need_span(&out));
}

void print_label(const struct log_process *process)
{
    if (process->label) {
        print_span(span_of(process->label));
        print_span(span_of(": "));
    }
}

void print_process(const struct log_process *process)
{
    print_styled(STYLE_BOLD, "%s", process->path);
    if (process->pid) {
        printf(" (");
        if (process->rank != LOG_NO_RANK)
            printf("rank %d, ", process->rank);
        printf("pid %" PRIu64 " on %.*s)", process->pid,
               SPAN_ARGS(log_field(&process->head, KEY_HOST)));
    } else if (process->label) {
        printf(" (%s)", process->label);
    }
}

static void print_if_known(const struct log_entry *note, enum log_key key, const char *before,
                           const char *after)
{
    if (log_field(note, key).size)
        printf("%s%.*s%s", before, FIELD_ARGS(note, key), after);
}

void print_launch_shape(const struct log_entry *note)
{
    print_if_known(note, KEY_GRID, " grid(", ")");
    print_if_known(note, KEY_BLOCK, " block(", ")");
    print_if_known(note, KEY_DEVICE, " device ", "");
    print_if_known(note, KEY_STREAM, " stream ", "");
}

static void print_failure(const struct log_entry *note)
{
    bool is_error = note->note == NOTE_ERROR, is_load = note->note == NOTE_LOAD_FAILED;
    print_styled(STYLE_BAD, "  %s",
                 is_error  ? "first error"
                 : is_load ? "load failed"
                           : "launch failed");
    printf(" at %s s", words_seconds(note->microseconds).text);
    print_if_known(note, is_error ? KEY_NAME : KEY_ERROR, ": ", "");
    print_if_known(note, KEY_CODE, " (", ")");
    if (is_error) {
        print_if_known(note, KEY_CALL, ", reported by ", "");
        if (!log_field(note, KEY_CALL).size)
            printf(", noticed by cuscribe");
    } else if (is_load) {
        print_if_known(note, KEY_TARGETS, "\n    the image is for ", "");
        print_if_known(note, KEY_TOOLKIT, ", from CUDA ", "");
        print_if_known(note, KEY_GPU, "\n    the GPU is ", "");
        print_if_known(note, KEY_DRIVER, "\n    the driver is for CUDA ", "");
    } else {
        printf("\n    ");
        print_id(&note->id);
        print_launch_shape(note);
        print_if_known(note, KEY_LIMIT, "\n    ", "");
    }
    putchar('\n');
}

void print_failures(const struct notes *failures)
{
    uint64_t refusals = 0;
    QUEUE_EACH (note, &failures->list)
        if (note->entry.note == NOTE_ERROR || ++refusals <= REFUSALS_SHOWN)
            print_failure(&note->entry);
    if (refusals > REFUSALS_SHOWN)
        printf("  more launches or loads failed; `cuscribe show --notes` has them\n");
}

static void print_run(const struct block_run *run, const struct grid *grid)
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
        printf("b(%s)", words_extent(&extent).text);
    else
        printf("b(%s)..b(%s)", words_triple(first).text, words_triple(last).text);
}

void print_block_set(const struct block_set *set, const struct grid *grid)
{
    for (size_t i = 0; i < set->run_count; i++) {
        printf("%s", i ? " " : "");
        print_run(&set->runs[i], grid);
    }
    if (set->named < set->count)
        printf(" and %s more", words_number(set->count - set->named).text);
}

void print_warps(uint64_t warps)
{
    printf("warp%s", warps & (warps - 1) ? "s" : "");
    const char *separator = " ";
    for (unsigned first = 0, end; first < WARPS_PER_BLOCK; first = end + 1) {
        for (end = first; warps >> end & 1;)
            end++;
        if (end == first)
            continue;
        printf("%s%u", separator, first);
        if (end > first + 1)
            printf("-%u", end - 1);
        separator = ",";
    }
}

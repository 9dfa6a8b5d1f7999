#include "notes.h"

#include "json.h"
#include "line_view.h"

enum { KEPT_LIMIT = 128 << 10, REFUSALS_SHOWN = 5 };

bool notes_keep(struct buffer *kept, const struct log_entry *note)
{
    if (kept->size > KEPT_LIMIT)
        return false;
    buffer_printf(kept, "# %.*s time=%s%.*s\n", SPAN_ARGS(note->type),
                  words_seconds(note->microseconds).text, SPAN_ARGS(note->text));
    need_span(kept);
    return true;
}

bool notes_next(struct span *rest, const char *type, struct log_entry *note)
{
    for (struct span line; span_take_line(rest, &line);)
        if (log_parse(line, note) && (!type || span_is(note->type, type)))
            return true;
    return false;
}

bool notes_find(const struct buffer *kept, const char *type, struct log_entry *note)
{
    struct span rest = span_of_buffer(kept);
    return notes_next(&rest, type, note);
}

bool note_is_failure(const struct log_entry *note)
{
    return span_is(note->type, "error") || span_is(note->type, "launch-failed") ||
           span_is(note->type, "load-failed");
}

static void print_if_known(const struct log_entry *note, const char *key, const char *before,
                           const char *after)
{
    if (log_field(note, key).size)
        printf("%s%.*s%s", before, FIELD_ARGS(note, key), after);
}

void print_launch_shape(const struct log_entry *note)
{
    print_if_known(note, "grid", " grid(", ")");
    print_if_known(note, "block", " block(", ")");
    print_if_known(note, "device", " device ", "");
    print_if_known(note, "stream", " stream ", "");
}

static void print_failure(const struct log_entry *note)
{
    bool is_error = span_is(note->type, "error"), is_load = span_is(note->type, "load-failed");
    print_styled(STYLE_BAD, "  %s",
                 is_error  ? "first error"
                 : is_load ? "load failed"
                           : "launch failed");
    printf(" at %s s: %.*s (%.*s)", words_seconds(note->microseconds).text,
           FIELD_ARGS(note, is_error ? "name" : "error"), FIELD_ARGS(note, "code"));
    if (is_error) {
        print_if_known(note, "call", ", reported by ", "");
    } else if (is_load) {
        print_if_known(note, "targets", "\n    the image is for ", "");
        print_if_known(note, "toolkit", ", from CUDA ", "");
        print_if_known(note, "gpu", "\n    the GPU is ", "");
        print_if_known(note, "driver", "\n    the driver is for CUDA ", "");
    } else {
        printf("\n    ");
        print_id(&note->id);
        print_launch_shape(note);
    }
    putchar('\n');
}

void print_failures(const struct buffer *kept)
{
    struct log_entry note;
    uint64_t refusals = 0;
    for (struct span rest = span_of_buffer(kept); notes_next(&rest, NULL, &note);)
        if (span_is(note.type, "error") || (note_is_failure(&note) && ++refusals <= REFUSALS_SHOWN))
            print_failure(&note);
    if (refusals > REFUSALS_SHOWN)
        printf("  more launches or loads failed; `cuscribe show --notes` has them\n");
}

void json_notes(const char *key, const struct buffer *kept, const char *type)
{
    struct log_entry note;
    json_open(key, '[');
    for (struct span rest = span_of_buffer(kept); notes_next(&rest, type, &note);) {
        json_open(NULL, '{');
        json_note(&note);
        json_close('}');
    }
    json_close(']');
}

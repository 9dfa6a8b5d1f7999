#include "caller.h"

#include "text.h"

enum { FRAMES_SHOWN = 3 };

static void json_frame(struct json *json, const struct host_frame *frame)
{
    json_open(json, NULL, '{');
    json_name(json, "file", frame->file);
    json_known(json, "line", frame->line, frame->line);
    json_name(json, "function", frame->function);
    json_close(json, '}');
}

void json_caller(struct json *json, const struct caller *caller)
{
    json_open(json, "ranges", '[');
    for (size_t i = 0; i < caller->range_count; i++)
        json_text(json, NULL, caller->ranges[i]);
    json_close(json, ']');
    json_number(json, "capture_ranges", caller->capture_range_count);
    bool is_cut = false;
    json_open(json, "stack", '[');
    for (size_t i = 0; i < caller->frame_count; i++)
        if (caller->stack[i].is_gap)
            is_cut = true;
        else
            json_frame(json, &caller->stack[i]);
    json_close(json, ']');
    json_bool(json, "stack_cut", is_cut);
}

void print_frame(FILE *out, const struct host_frame *frame, bool with_folder)
{
    struct span file = frame->file;
    const char *slash = file.size && !with_folder ? memrchr(file.data, '/', file.size) : NULL;
    print_readable(out, slash ? span_from(file, (size_t)(slash + 1 - file.data)) : file, 0);
    if (frame->line)
        fprintf(out, ":%" PRIu64, frame->line);
    fprintf(out, "%s", frame->file.size && frame->function.size ? " in " : "");
    print_readable(out, frame->function, 0);
    fprintf(out, "%s", frame->source.size ? "    " : "");
    print_readable(out, frame->source, 0);
    putc('\n', out);
}

static void print_stack(FILE *out, const struct caller *caller, bool all)
{
    bool has_own = false;
    for (size_t i = 0; i < caller->frame_count; i++)
        has_own |= !caller->stack[i].is_library;
    for (size_t i = 0, shown = 0; i < caller->frame_count; i++) {
        const struct host_frame *frame = &caller->stack[i];
        if (!all && !frame->is_gap && (shown >= FRAMES_SHOWN || (frame->is_library && has_own)))
            continue;
        fprintf(out, "  %-8s", shown++ ? "" : "from:");
        if (frame->is_gap)
            fputs("(the stack is cut: frames are missing)\n", out);
        else
            print_frame(out, frame, all);
    }
}

static void print_ranges(FILE *out, const struct caller *caller)
{
    size_t first_of_capture = caller->range_count - caller->capture_range_count;
    for (size_t i = 0; i < caller->range_count; i++) {
        if (i == first_of_capture)
            fputs(i ? ", captured in " : "a replay, captured in ", out);
        else if (i)
            fputs(" > ", out);
        print_readable(out, caller->ranges[i], 0);
    }
}

void print_caller(FILE *out, const struct caller *caller, bool all)
{
    if (caller->range_count) {
        fputs("  during: ", out);
        print_ranges(out, caller);
        putc('\n', out);
    }
    print_stack(out, caller, all);
}

#include "callers.h"

#include "symbols/sources.h"

/* For all the wanted stacks. Those that a recorder writes take a small part of it. */
enum { FRAME_BYTES = 4 << 20 };

/* The query's item under this key is a pointer to the frame's note: NULL while only wanted. */
static uint64_t frame_key(const struct log_process *process, uint64_t number)
{
    return table_hash(&number, sizeof number, (uintptr_t)process + NOTE_FRAME);
}

void callers_add_frame(struct query *query, struct sorter *frames, const struct log_entry *note)
{
    buffer_clear(&query->key);
    key_put_number(&query->key, ~log_field_number(note, KEY_FRAME));
    sorter_add(frames, query_span(query, &query->key), note->text);
}

static void want_frame(struct query *query, const struct kept *note, enum log_key key)
{
    if (note && log_field(&note->entry, key).size)
        query_item(query, frame_key(note->process, log_field_number(&note->entry, key)),
                   sizeof(struct kept *));
}

void callers_want(struct query *query, const struct kept *note)
{
    want_frame(query, note, KEY_FRAME);
    want_frame(query, note, KEY_CAPTURE);
}

void callers_keep_wanted(struct query *query, struct sorter *frames,
                         const struct log_process *process)
{
    for (size_t bytes = 0; bytes < FRAME_BYTES && sorter_take(frames);) {
        struct span key = frames->key;
        struct kept **frame = table_get(&query->items, frame_key(process, ~key_take_number(&key)));
        if (!frame || *frame)
            continue;
        *frame =
            query_keep(query, &(struct log_record){{.text = frames->value}, .process = process});
        want_frame(query, *frame, KEY_CALLER);
        bytes += sizeof **frame + frames->value.size;
    }
    sorter_free(frames);
}

static const struct log_entry *find_frame(struct query *query, const struct log_process *process,
                                          struct span number)
{
    struct kept **frame = table_get(&query->items, frame_key(process, log_parse_number(number)));
    return frame && *frame ? &(*frame)->entry : NULL;
}

static const char *locate(struct span text, struct span part)
{
    return text.size ? memmem(text.data, text.size, part.data, part.size) : NULL;
}

static bool has_any(struct span text, const char *const *parts)
{
    while (*parts && !locate(text, span_of(*parts)))
        parts++;
    return *parts;
}

/* Inductor and Triton make their launchers with exec(). A script given to `python -c` has the same
 * file name, and shows by its top level. */
static bool is_generated(const struct host_frame *frame)
{
    return span_is(frame->file, "<string>") && !span_is(frame->function, "<module>");
}

/* Without -g, Thrust's and CUB's templates are known only by their namespaces. What follows the
 * first bracket can name them in a function of the user's too. */
static bool is_unplaced_thrust(const struct host_frame *frame)
{
    static const char *const namespaces[] = {"thrust::", "cub::", NULL};
    struct span name = {frame->function.data, 0};
    while (name.size < frame->function.size && !strchr("<(", name.data[name.size]))
        name.size++;
    return !frame->file.size && has_any(name, namespaces);
}

/* A shared library counts as the user's own if it was built with line information. */
static bool is_library(const struct host_frame *frame, struct span object)
{
    static const char *const paths[] = {"/site-packages/",
                                        "/dist-packages/",
                                        "/lib/python3.",
                                        "<frozen ",
                                        "/torchinductor_",
                                        "/targets/",
                                        "<eval_with_key>",
                                        ".stub.c",
                                        "/sysdeps/",
                                        "/csu/",
                                        "/nptl/",
                                        "/libffi.so",
                                        NULL};
    static const char *const functions[] = {"__device_stub_", "cudaLaunch",       "cudaGraphLaunch",
                                            "__cudart",       "libcudart_static", NULL};
    if (source_is_toolkit(frame->file) || is_generated(frame) || is_unplaced_thrust(frame) ||
        has_any(frame->file, paths) || has_any(object, paths) ||
        has_any(frame->function, functions))
        return true;
    return !frame->file.size && (!frame->function.size || span_is(frame->function, "_start") ||
                                 locate(object, span_of(".so")));
}

/* For each kernel nvcc makes a host stub of the same name. A stub's source line is the kernel's
 * definition and not the launch, so showing it would mislead. */
static bool is_stub_of(struct span function, struct span kernel)
{
    const char *at = locate(function, kernel);
    const char *after = at ? at + kernel.size : NULL;
    return at && (at == function.data || at[-1] == ' ') &&
           (after == function.data + function.size || *after == '(' || *after == '<');
}

static struct host_frame frame_of(const struct log_entry *note)
{
    struct host_frame frame = {log_field(note, KEY_FILE),
                               log_field(note, KEY_FUNCTION),
                               log_field_number(note, KEY_LINE),
                               log_field(note, KEY_SOURCE),
                               false,
                               log_field_number(note, KEY_CUT)};
    struct span object = log_field(note, KEY_OBJECT);
    frame.is_library = is_library(&frame, object);
    if (!frame.file.size)
        frame.file = object;
    if (!frame.function.size)
        frame.function = log_field(note, KEY_ADDRESS);
    return frame;
}

/* The recorder numbers a frame after its caller. Insisting on that stops the walk if the frames of
 * an edited log form a cycle. */
static const struct log_entry *caller_of(struct query *query, const struct log_process *process,
                                         const struct log_entry *frame)
{
    uint64_t number = log_field_number(frame, KEY_CALLER);
    return number && number < log_field_number(frame, KEY_FRAME)
               ? find_frame(query, process, log_field(frame, KEY_CALLER))
               : NULL;
}

/* Follows the frames outwards from `number`. If the log lacks a `frame` note on the way, the stack
 * ends there, with a gap. */
static void read_stack(struct query *query, const struct log_process *process, struct span number,
                       struct span kernel, struct caller *caller)
{
    const struct log_entry *first = number.size ? find_frame(query, process, number) : NULL;
    size_t count = 0;
    bool is_cut = number.size;
    for (const struct log_entry *note = first; note; note = caller_of(query, process, note)) {
        is_cut = log_field(note, KEY_CALLER).size;
        count++;
    }
    struct host_frame *stack = number.size ? query_alloc(query, (count + 1) * sizeof *stack) : NULL;
    bool may_be_stub = true;
    for (const struct log_entry *note = first; stack && note && caller->frame_count < count;
         note = caller_of(query, process, note)) {
        struct host_frame *frame = &stack[caller->frame_count++];
        *frame = frame_of(note);
        if (!frame->is_library && may_be_stub) {
            frame->is_library =
                log_field(note, KEY_OBJECT).size && is_stub_of(frame->function, kernel);
            may_be_stub = false;
        }
    }
    if (stack && is_cut)
        stack[caller->frame_count++] = (struct host_frame){.is_library = true, .is_gap = true};
    caller->stack = stack;
}

#define RANGE_SEPARATOR "\\x0a"

/* Writes the names to `ranges`, and returns their count. */
static size_t split_ranges(struct span names, struct span *ranges)
{
    const struct span separator = span_of(RANGE_SEPARATOR);
    size_t count = 0;
    while (names.size) {
        const char *end = locate(names, separator);
        size_t size = end ? (size_t)(end - names.data) : names.size;
        ranges[count++] = (struct span){names.data, size};
        names = span_from(names, end ? size + separator.size : size);
    }
    return count;
}

static void read_ranges(struct query *query, struct span of_call, struct span of_capture,
                        struct caller *caller)
{
    size_t size = of_call.size + of_capture.size, most = size / strlen(RANGE_SEPARATOR) + 2;
    struct span *ranges = size ? query_alloc(query, most * sizeof *ranges) : NULL;
    if (!ranges)
        return;
    size_t count = split_ranges(of_call, ranges);
    caller->capture_range_count = split_ranges(of_capture, ranges + count);
    caller->range_count = count + caller->capture_range_count;
    caller->ranges = ranges;
}

struct caller callers_read(struct query *query, const struct kept *note, bool is_the_node)
{
    struct caller caller = {0};
    const struct log_entry *entry = &note->entry;
    bool has_capture = is_the_node && log_field(entry, KEY_CAPTURE).size;
    read_stack(query, note->process, log_field(entry, has_capture ? KEY_CAPTURE : KEY_FRAME),
               entry->id.kernel, &caller);
    read_ranges(query, log_field(entry, KEY_RANGES),
                is_the_node ? log_field(entry, KEY_CAPTURE_RANGES) : span_of(""), &caller);
    return caller;
}

struct caller callers_of_printer(struct query *query, const struct log_process *process,
                                 const struct log_id *id)
{
    if (!id->number)
        return (struct caller){0};
    struct log_filter notes = log_filter_of_launch(LOG_FILTER_ALL, process, id);
    notes.since = UINT64_MAX;
    query_restart(query, notes);
    struct sorter frames = {.error = &query->error};
    const struct kept *launch = NULL;
    /* A frame is noted before its first use, so the pass can end at the launch. */
    for (const struct log_record *note; !launch && (note = query_next(query));) {
        const struct log_entry *entry = &note->entry;
        if (entry->note == NOTE_FRAME)
            callers_add_frame(query, &frames, entry);
        else if (entry->note == NOTE_LAUNCH && log_id_equal(&entry->id, id))
            launch = query_keep(query, note);
    }
    callers_want(query, launch);
    callers_keep_wanted(query, &frames, process);
    return launch ? callers_read(query, launch, true) : (struct caller){0};
}

const struct host_frame *caller_own_frame(const struct caller *caller)
{
    for (size_t i = 0; i < caller->frame_count; i++)
        if (!caller->stack[i].is_library && !caller->stack[i].is_gap)
            return &caller->stack[i];
    return NULL;
}

#include "frames.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "log/write/compose.h"
#include "symbols/host_code.h"
#include "symbols/names.h"

/* A program or library, or a Python function. Many frames share one. */
struct source {
    uint64_t key;
    size_t holders;
    struct host_code *code;
    char names[]; /* As in event_frame. */
};

struct frame_node {
    struct event_frame facts; /* Its generation is never later than its caller's. */
    struct frame_node *caller;
    struct source *source;
    uint64_t first_seen; /* By CLOCK_REALTIME. */
};

struct writing {
    struct frames *frames;
    struct buffer *log;
    uint64_t microseconds;
    uint64_t caller;
};

/* NULL if memory ran out. */
static struct source *hold_source(struct frames *frames, const struct event_frame *event,
                                  struct span names)
{
    uint64_t key = table_hash(names.data, names.size, event->version + event->kind);
    struct source *source = table_ensure(&frames->sources, key, sizeof *source + names.size + 2);
    if (!source || source->holders++)
        return source;
    source->key = key;
    memcpy(source->names, names.data, names.size);
    if (event->kind == FRAME_NATIVE)
        source->code = host_code_open(source->names, event->version);
    return source;
}

static void release_source(struct frames *frames, struct source *source)
{
    if (--source->holders)
        return;
    host_code_close(source->code);
    free(table_remove(&frames->sources, source->key));
}

static void renew(const struct frames *frames, struct frame_node *frame)
{
    for (; frame && frame->facts.generation != frames->generations[frame->facts.tree];
         frame = frame->caller)
        frame->facts.generation = frames->generations[frame->facts.tree];
}

static struct frame_node *new_frame(struct frames *frames, const struct event_frame *event,
                                    struct span names)
{
    struct frame_node *caller = table_get(&frames->by_id, event->caller);
    struct source *source = hold_source(frames, event, names);
    struct frame_node *frame =
        source ? table_ensure(&frames->by_id, event->id, sizeof *frame) : NULL;
    if (frame)
        *frame = (struct frame_node){*event, caller, source, clock_read(CLOCK_REALTIME)};
    else if (source)
        release_source(frames, source);
    renew(frames, caller);
    return frame;
}

void frames_add(struct frames *frames, const struct event_frame *event, struct span names)
{
    struct frame_node *frame = table_get(&frames->by_id, event->id);
    if (!frame && event->tree < FRAME_TREES)
        frame = new_frame(frames, event, names);
    renew(frames, frame);
}

bool frames_need_collecting(const struct frames *frames, const struct event_frame *event)
{
    return event->tree < FRAME_TREES && event->generation != frames->generations[event->tree];
}

void frames_keep(struct frames *frames, uint64_t id)
{
    renew(frames, table_get(&frames->by_id, id));
}

void frames_collect(struct frames *frames, const struct event_frame *event)
{
    uint32_t *generation = &frames->generations[event->tree];
    size_t cursor = 0;
    for (struct frame_node *frame; (frame = table_next(&frames->by_id, &cursor));) {
        if (frame->facts.tree != event->tree || frame->facts.generation == *generation)
            continue;
        table_remove(&frames->noted, frame->facts.id);
        release_source(frames, frame->source);
        free(table_remove_current(&frames->by_id, &cursor));
    }
    *generation = event->generation;
}

/* Begins the note of the next frame inwards. */
static void begin_note(struct writing *writing)
{
    struct buffer *log = writing->log;
    log_note_begin(log, NOTE_FRAME, writing->microseconds);
    log_note_number(log, KEY_FRAME, ++writing->frames->last_number);
    if (writing->caller)
        log_note_number(log, KEY_CALLER, writing->caller);
    writing->caller = writing->frames->last_number;
}

static void note_gap(struct writing *writing)
{
    begin_note(writing);
    log_note_number(writing->log, KEY_CUT, 1);
    log_note_end(writing->log);
}

static void note_place(struct buffer *log, const struct frame_node *frame, const char *function,
                       const char *file, uint64_t line)
{
    if (function)
        log_note_text(log, KEY_FUNCTION, function);
    if (*file)
        log_note_text(log, KEY_FILE, file);
    if (line)
        log_note_number(log, KEY_LINE, line);
    char source[SOURCE_LINE_SIZE];
    if (source_line_read(file, line, frame->first_seen, source))
        log_note_text(log, KEY_SOURCE, source);
}

static void note_native(struct writing *writing, const struct frame_node *frame,
                        const struct host_place *place)
{
    struct buffer file = {0};
    if (place->file && place->folder && *place->file != '/')
        buffer_printf(&file, "%s/", place->folder);
    buffer_puts(&file, place->file ? place->file : "");
    char *function = place->symbol ? name_full(place->symbol) : NULL;
    begin_note(writing);
    note_place(writing->log, frame, function, buffer_string(&file), place->line);
    log_note_text(writing->log, KEY_OBJECT, frame->source->names);
    buffer_clear(&file);
    buffer_printf(&file, "%#" PRIx64, frame->facts.place);
    log_note_text(writing->log, KEY_ADDRESS, buffer_string(&file));
    log_note_end(writing->log);
    free(function);
    buffer_free(&file);
}

static void note_frame(struct writing *writing, const struct frame_node *frame)
{
    const struct source *source = frame->source;
    if (frame->facts.kind == FRAME_GAP) {
        note_gap(writing);
    } else if (frame->facts.kind == FRAME_PYTHON) {
        begin_note(writing);
        note_place(writing->log, frame, strchr(source->names, '\0') + 1, source->names,
                   frame->facts.place);
        log_note_end(writing->log);
    } else {
        struct buffer places = {0};
        host_code_find(source->code, frame->facts.place, &places);
        if (places.failed)
            note_gap(writing);
        for (size_t i = places.size / sizeof(struct host_place); i--;)
            note_native(writing, frame, (const struct host_place *)places.data + i);
        buffer_free(&places);
    }
}

/* `frame` is the one with that id, or NULL if it never came. */
// NOLINTNEXTLINE(misc-no-recursion): the shim bounds a stack's depth.
static void note_stack(struct writing *writing, uint64_t id, const struct frame_node *frame)
{
    struct table *noted = &writing->frames->noted;
    writing->caller = frame ? (uintptr_t)table_get(noted, id) : 0;
    if (id && !frame)
        note_gap(writing);
    if (!frame || writing->caller)
        return;
    note_stack(writing, frame->facts.caller, frame->caller);
    note_frame(writing, frame);
    table_put(noted, id, (void *)(uintptr_t)writing->caller);
}

uint64_t frames_note(struct frames *frames, uint64_t id, struct buffer *log, uint64_t microseconds)
{
    struct writing writing = {frames, log, microseconds, 0};
    note_stack(&writing, id, table_get(&frames->by_id, id));
    return writing.caller;
}

void frames_forget_notes(struct frames *frames)
{
    table_free(&frames->noted, NULL);
}

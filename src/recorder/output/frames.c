#include "frames.h"

#include <stdlib.h>

#include "base/clock.h"
#include "log/write/compose.h"
#include "symbols/host_code.h"
#include "symbols/names.h"

/* The program or library of a native frame, or the file and function of a Python frame. Many frames
 * share one. */
struct frame_file {
    uint64_t key;
    size_t holders;
    struct host_code *code;
    char names[]; /* The tail of the event_frame. */
};

struct frame_node {
    struct event_frame event; /* Its `generation` is never later than that of `caller`. */
    struct frame_node *caller;
    struct frame_file *owner;
    uint64_t first_seen; /* By CLOCK_REALTIME. */
};

struct stack_writer {
    struct frames *frames;
    struct buffer *log;
    uint64_t microseconds;
    uint64_t caller;
};

/* Finds or makes the frame's frame_file, and takes a hold on it. NULL if memory ran out. */
static struct frame_file *hold_file(struct frames *frames, const struct event_frame *event,
                                    struct span names)
{
    uint64_t key = table_hash(names.data, names.size, event->version + event->kind);
    struct frame_file *owner = table_ensure(&frames->files, key, sizeof *owner + names.size + 2);
    if (!owner || owner->holders++)
        return owner;
    owner->key = key;
    memcpy(owner->names, names.data, names.size);
    if (event->kind == FRAME_NATIVE)
        owner->code = host_code_open(owner->names, event->version);
    return owner;
}

static void release_file(struct frames *frames, struct frame_file *owner)
{
    if (--owner->holders)
        return;
    host_code_close(owner->code);
    free(table_remove(&frames->files, owner->key));
}

static void renew(const struct frames *frames, struct frame_node *frame)
{
    for (; frame && frame->event.generation != frames->generations[frame->event.tree];
         frame = frame->caller)
        frame->event.generation = frames->generations[frame->event.tree];
}

static struct frame_node *new_frame(struct frames *frames, const struct event_frame *event,
                                    struct span names)
{
    struct frame_node *caller = table_get(&frames->by_id, event->caller);
    struct frame_file *owner = hold_file(frames, event, names);
    struct frame_node *frame =
        owner ? table_ensure(&frames->by_id, event->id, sizeof *frame) : NULL;
    if (frame)
        *frame = (struct frame_node){*event, caller, owner, clock_read(CLOCK_REALTIME)};
    else if (owner)
        release_file(frames, owner);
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
        if (frame->event.tree != event->tree || frame->event.generation == *generation)
            continue;
        table_remove(&frames->noted, frame->event.id);
        release_file(frames, frame->owner);
        free(table_remove_current(&frames->by_id, &cursor));
    }
    *generation = event->generation;
}

/* Writes the note of the next frame inwards. */
static void note_next(struct stack_writer *writer, const struct note_field *fields)
{
    uint64_t number = ++writer->frames->last_number;
    log_note_begin(
        writer->log, NOTE_FRAME, writer->microseconds,
        FIELDS(field_number(KEY_FRAME, number), field_nonzero(KEY_CALLER, writer->caller)));
    log_note_end(writer->log, fields);
    writer->caller = number;
}

static void note_gap(struct stack_writer *writer)
{
    note_next(writer, FIELDS(field_number(KEY_CUT, 1)));
}

static void note_place(struct stack_writer *writer, const struct frame_node *frame,
                       const char *function, const char *file, uint64_t line)
{
    char text[SOURCE_LINE_SIZE];
    bool has_text = source_line_read(file, line, frame->first_seen, text);
    bool is_native = frame->event.kind == FRAME_NATIVE;
    note_next(writer,
              FIELDS(field_text(KEY_FUNCTION, function), field_nonempty(KEY_FILE, file),
                     field_nonzero(KEY_LINE, line), field_text(KEY_SOURCE, has_text ? text : NULL),
                     field_if(is_native, field_text(KEY_OBJECT, frame->owner->names)),
                     field_if(is_native, field_hex(KEY_ADDRESS, frame->event.place))));
}

static void note_native(struct stack_writer *writer, const struct frame_node *frame,
                        const struct host_place *place)
{
    struct buffer file = {0};
    if (place->file && place->folder && *place->file != '/')
        buffer_printf(&file, "%s/", place->folder);
    buffer_puts(&file, place->file ? place->file : "");
    char *function = place->symbol ? name_full(place->symbol) : NULL;
    note_place(writer, frame, function, buffer_string(&file), place->line);
    free(function);
    buffer_free(&file);
}

static void note_frame(struct stack_writer *writer, const struct frame_node *frame)
{
    const struct frame_file *owner = frame->owner;
    if (frame->event.kind == FRAME_GAP) {
        note_gap(writer);
    } else if (frame->event.kind == FRAME_PYTHON) {
        note_place(writer, frame, strchr(owner->names, '\0') + 1, owner->names, frame->event.place);
    } else {
        host_place_list places = {0};
        host_code_find(owner->code, frame->event.place, &places);
        if (places.failed)
            note_gap(writer);
        for (size_t i = places.count; i--;)
            note_native(writer, frame, &places.items[i]);
        vector_free(&places);
    }
}

/* Notes the stack's frames that the log lacks, outermost first. `frame` is the one with `id`, or
 * NULL if the shim never posted it. */
// NOLINTNEXTLINE(misc-no-recursion): the shim bounds a stack's depth.
static void note_stack(struct stack_writer *writer, uint64_t id, const struct frame_node *frame)
{
    struct table *noted = &writer->frames->noted;
    writer->caller = frame ? (uintptr_t)table_get(noted, id) : 0;
    if (id && !frame)
        note_gap(writer);
    if (!frame || writer->caller)
        return;
    note_stack(writer, frame->event.caller, frame->caller);
    note_frame(writer, frame);
    table_put(noted, id, (void *)(uintptr_t)writer->caller);
}

uint64_t frames_note(struct frames *frames, uint64_t id, struct buffer *log, uint64_t microseconds)
{
    struct stack_writer writer = {frames, log, microseconds, 0};
    note_stack(&writer, id, table_get(&frames->by_id, id));
    return writer.caller;
}

void frames_forget_notes(struct frames *frames)
{
    table_free(&frames->noted, NULL);
}

/* The tree of host stack frames that --blame collects. Symbols are looked up only for the frames
 * that are logged. */
#ifndef CUSCRIBE_FRAMES_H
#define CUSCRIBE_FRAMES_H

#include "base/span.h"
#include "base/table.h"
#include "events.h"

/* A zeroed struct is ready for use. */
struct frames {
    struct table by_id;
    struct table files;
    struct table noted; /* By id, the log's number for each frame that has a note. */
    uint64_t last_number;
    uint32_t generations[FRAME_TREES];
};

/* If memory runs out the frame is left out, and the stacks through it are noted as cut. */
void frames_add(struct frames *frames, const struct event_frame *event, struct span names);

/* Whether the event begins a generation of its tree. If so, call frames_keep() for each stack that
 * is still in use, and then frames_collect(). */
bool frames_need_collecting(const struct frames *frames, const struct event_frame *event);
void frames_keep(struct frames *frames, uint64_t id);

/* Frees the frames of the event's tree that were neither posted nor kept in the generation that
 * has just ended. */
void frames_collect(struct frames *frames, const struct event_frame *event);

/* Appends `frame` notes for as much of the stack as the log lacks. Returns the innermost frame's
 * number, or 0 if `id` is. An unknown stack is noted as one gap. */
uint64_t frames_note(struct frames *frames, uint64_t id, struct buffer *log, uint64_t microseconds);

/* Makes frames_note() write whole stacks again, since --max-size may have dropped the earlier
 * notes. */
void frames_forget_notes(struct frames *frames);

#endif

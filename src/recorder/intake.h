/* Reads the shim's events from the channel, and hands each to the stage that it concerns. */
#ifndef CUSCRIBE_INTAKE_H
#define CUSCRIBE_INTAKE_H

#include "barriers.h"

/* A zeroed struct with its `pipe` set is ready for use. */
struct intake {
    struct pipe *pipe;
    size_t unread; /* Bytes that the current intake_read() has yet to take. */
    uint64_t last_number;
    struct buffer body; /* The current event. If it has `failed`, no more events can be read. */
};

/* Handles the events that have been posted by now. Later ones wait for the next call, so that a
 * flood of events cannot starve the rings. */
void intake_read(struct intake *intake, struct barriers *barriers);

#endif

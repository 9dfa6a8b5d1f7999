/* Owns the recorder's stages, and carries out the steps that span several: retiring a launch, and
 * ending a context. */
#ifndef CUSCRIBE_PIPELINE_H
#define CUSCRIBE_PIPELINE_H

#include "drain/asserts.h"
#include "drain/drain.h"
#include "drain/fifo_text.h"
#include "drain/first_fault.h"
#include "heartbeat.h"

struct pipeline {
    struct channel *channel;
    struct options options; /* A copy of the channel's, which the application could overwrite. */
    struct heartbeat heartbeat;
    struct ledger ledger;
    struct output output;
    struct joiner joiner;
    struct sink sink;
    LIST_HEAD(, drain) drains;
    struct fifo_text fifo_text;
    struct assert_tracker asserts;
    struct first_fault first_fault;
    struct table noted; /* Keys of the notes that are written only once. */
    /* An allocation has failed without which the application would wait forever. */
    bool is_out_of_memory;
};

/* Creates the log. `pipeline` must last as long as the process. False if memory ran out. */
bool pipeline_open(struct pipeline *pipeline, struct channel *channel);

/* NULL if the context has no ring. */
struct drain *pipeline_drain(const struct pipeline *pipeline, uint32_t context);

void pipeline_add_drain(struct pipeline *pipeline, struct context *context,
                        const struct event_ring *ring);

/* Starts the workers and maps the memory for each ring that has just got its first module, so that
 * the first burst of output does not wait for that. Returns whether there was such a ring. */
bool pipeline_warm_up(struct pipeline *pipeline);

/* Invalidates the lists of launches in flight that `fifo_text` and `asserts` cache. */
static inline void pipeline_launches_changed(struct pipeline *pipeline)
{
    pipeline->fifo_text.knows_author = pipeline->asserts.knows_suspects = false;
}

/* Closes the lines and notes of ended submissions whose records have been read, and frees them. */
void pipeline_retire(struct pipeline *pipeline, struct context *context,
                     struct submission_list *ended);

/* pipeline_end_context() reads the last of a context's output, and notes the launches that were in
 * flight. `error` is NULL unless the end is END_BY_FAULT. */
enum context_end { END_BY_FAULT, END_BY_DEATH, END_BY_DESTRUCTION, END_BY_EXIT };
void pipeline_end_context(struct pipeline *pipeline, struct context *context, enum context_end how,
                          const struct event_error *error);

/* Writes the `error` note. If the error's context is known, call pipeline_end_context() instead. */
void pipeline_note_error(struct pipeline *pipeline, const struct event_error *error);

#endif

/* The recorder's stages, put together. A recorder is a process that serves one application. */
#ifndef CUSCRIBE_PIPELINE_H
#define CUSCRIBE_PIPELINE_H

#include "drain/asserts.h"
#include "drain/drain.h"
#include "drain/fifo_text.h"
#include "heart.h"

struct pipeline {
    struct channel *channel;
    struct options options; /* A copy, out of reach of the application's stray writes. */
    struct heart heart;
    struct ledger ledger;
    struct output output;
    struct joiner joiner;
    struct sink sink;
    struct drain *drains;
    struct fifo_text fifo_text;
    struct asserts asserts;
    struct table noted;    /* Keys of the notes that are written only once. */
    bool is_out_of_memory; /* Of memory without which the application would wait forever. */
};

/* Creates the log. The struct must last as long as the process. False if memory ran out. */
bool pipeline_open(struct pipeline *pipeline, struct channel *channel);

/* NULL if the context has no ring. */
struct drain *pipeline_drain(const struct pipeline *pipeline, uint32_t context);

void pipeline_add_drain(struct pipeline *pipeline, struct context *context,
                        const struct event_ring *ring);

/* A new ring may soon bring a flood, which would otherwise wait for threads to start and pages to
 * be mapped. Returns whether there was one. */
bool pipeline_warm_up(struct pipeline *pipeline);

/* Tells the stages that keep a list of the launches in flight that it is out of date. */
static inline void pipeline_launches_changed(struct pipeline *pipeline)
{
    pipeline->fifo_text.knows_author = pipeline->asserts.knows_suspects = false;
}

/* Closes the lines and notes of ended submissions whose records have been read, and frees them. */
void pipeline_retire(struct pipeline *pipeline, struct context *context,
                     struct submission_list *ended);

/* Takes the last of a context's output, and notes what was in flight. */
enum context_end { END_BY_FAULT, END_BY_DEATH, END_BY_DESTRUCTION, END_BY_EXIT };
void pipeline_end_context(struct pipeline *pipeline, struct context *context, enum context_end how,
                          const struct event_error *error);

/* pipeline_end_context() does this for an error whose context is known. */
void pipeline_note_error(struct pipeline *pipeline, const struct event_error *error);

#endif

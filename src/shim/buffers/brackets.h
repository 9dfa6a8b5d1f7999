/*
 * --print-arg and --watch. A bracket is our kernels ahead of and behind one launch, copy, memset or
 * replay, in its stream. They print the buffers that --print-arg names, and compare each watched
 * buffer with its shadow.
 *
 * A context's brackets run one at a time. While a buffer is watched, all work that can write to it
 * has one, so a change can only be that of the work inside the bracket.
 */
#ifndef CUSCRIBE_SHIM_BUFFERS_BRACKETS_H
#define CUSCRIBE_SHIM_BUFFERS_BRACKETS_H

#include "protocol/options.h"
#include "shim/code/arguments.h"
#include "watches.h"

/* False until an option or cuscribe.watch() asks for a buffer, and then true for good. Until then,
 * call nothing here but brackets_start(). */
extern atomic_bool are_buffers_wanted;

void brackets_start(const struct options *options);

/* Loads our kernels into a new context, since a later load would wait for its running kernels. */
void brackets_prepare(struct cuda_context *context);

void brackets_note_allocation(enum memory_kind kind, uint64_t address, uint64_t size);

/* All that a copy, a memset or a write can change. `size` is 0 if that is unknown. */
struct written_range {
    uint64_t address, size;
};

/* The work that a bracket may go around. */
struct bracketed_work {
    struct cuda_context *context;
    CUstream stream;
    bool is_captured;
    bool may_have_our_nodes; /* For a replay. */
    struct written_range written;
    /* These three are zero unless the work is a launch. */
    uint64_t kernel;
    const struct parameter_layout *layout;
    struct argument_source arguments;
};

struct bracket;

/* NULL if the work needs no bracket. Otherwise the calling thread holds its context's lock on
 * brackets, and must call bracket_queue_ahead() before the driver gets the work, and
 * bracket_close() after that. */
struct bracket *bracket_open(const struct bracketed_work *work);
uint32_t bracket_id(const struct bracket *bracket);
void bracket_queue_ahead(const struct bracket *bracket);
void bracket_close(struct bracket *bracket, bool is_accepted);

/* Adds the FACT_BRACKET of the launch that was captured as `node`, if that had one. */
void brackets_add_capture_facts(struct fact_builder *facts, CUgraphNode node, uint64_t kernel);

#endif

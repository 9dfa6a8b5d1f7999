/*
 * --print-arg and --watch. A bracket is our kernels ahead of and behind one launch, copy, memset or
 * replay, in its stream. They print the buffers that --print-arg names, and compare each watched
 * buffer with its shadow.
 *
 * A context's brackets run one at a time. While a buffer is watched all the context's work has one,
 * so a change can only be that of the work inside the bracket.
 */
#ifndef CUSCRIBE_SHIM_BUFFERS_BRACKETS_H
#define CUSCRIBE_SHIM_BUFFERS_BRACKETS_H

#include "protocol/options.h"
#include "shim/code/arguments.h"
#include "shim/context/streams.h"

/* False until an option or cuscribe.watch() asks for a buffer. Until then, call nothing else of
 * this module but brackets_start() and watch_begin(). */
extern atomic_bool are_buffers_wanted;

void brackets_start(const struct options *options);

/* Loads our kernels into a new context, since a later load would wait for its running kernels. */
void brackets_prepare(struct cuda_context *context);

/* The work that a bracket may go around. */
struct bracketed_work {
    struct cuda_context *context;
    CUstream stream;
    bool is_captured;
    bool is_replay;
    /* These three are zero unless the work is a launch. */
    uint64_t kernel;
    const struct parameter_layout *layout;
    struct argument_source arguments;
};

/* Returns the bracket's id, or 0 if the work needs none. With an id the calling thread holds the
 * one lock on all brackets, and must call bracket_queue_ahead() before the driver gets the work,
 * and bracket_close() after that. */
uint32_t bracket_open(const struct bracketed_work *work);
void bracket_queue_ahead(void);
void bracket_close(bool is_accepted);

/* Call after work that may write to memory and gets no bracket. */
void brackets_note_unchecked_work(void);

/* Adds the FACT_BRACKET of the launch that was captured as `node`, if that had one. */
void brackets_add_capture_facts(struct fact_builder *facts, CUgraphNode node, uint64_t kernel);

/* Whether a graph's kernel node is one of a bracket's. */
bool brackets_have_function(CUfunction function);

void brackets_note_allocation(enum memory_kind kind, uint64_t address, uint64_t size);

/* Call before the driver frees memory; `size` is as for readable_note_free(). This ends the watches
 * of that memory, and returns once no kernel of ours can read it. */
void brackets_note_free(uint64_t address, uint64_t size, bool is_captured);

/* For cuscribe.watch(), whose caller keeps the memory alive. `shape` is `TYPE[DIMS]`. Returns NULL,
 * or why there is no watch. */
const char *watch_begin(uint64_t address, const char *label, const char *shape, uint32_t *id);
void watch_end(uint32_t id);

#endif

/* What happens where the application waits for the GPU, and where we wait for it ourselves. */
#ifndef CUSCRIBE_SYNC_H
#define CUSCRIBE_SYNC_H

#include "contexts.h"
#include "events.h"

/* One of the application's streams. */
struct queue {
    CUstream stream; /* Means the same to the legacy calls that we make. */
    uint64_t key;    /* As events name it. */
    struct context *context;
};

/* `context` is NULL if the stream is bad or nothing is being recorded. */
struct queue queue_of(CUstream stream, bool per_thread);

/* Around a blocking call. sync_begin() gives the `through` for the call that ends the wait. */
uint64_t sync_begin(void);
void sync_end_stream(CUresult result, uint64_t through, CUstream stream, bool per_thread);
void sync_end(CUresult result, uint64_t through, CUcontext handle, enum sync_scope scope);
void sync_end_unproven(uint64_t through); /* It may not have waited at all. */

/* Returns once everything printed so far has been echoed. Cheap if there is nothing. */
void sync_flush(void);

/* Text from the FIFO is on its way through the recorder. */
void sync_expect_echo(void);

void sync_note_error(CUresult result, const char *call);

/* After a launch that can print: notes it, and with --sync waits for its output. */
void sync_after_printer(const struct queue *queue);

/* Gives kernels that can print a bounded time to end, before their context or the process does. */
void sync_settle(struct context *context);
void sync_before_exit(void);

#endif

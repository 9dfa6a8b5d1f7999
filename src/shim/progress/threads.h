/* What we keep for each thread of the application: its state for the recorder, and the name of its
 * own default stream. Both are given back when the thread ends. */
#ifndef CUSCRIBE_SHIM_PROGRESS_THREADS_H
#define CUSCRIBE_SHIM_PROGRESS_THREADS_H

#include "protocol/channel.h"
#include "shim/context/contexts.h"

/* Around every hooked call, in an open session. A call that neither waits nor submits work is
 * `is_plain`: made between two polls, it does not show that the thread has moved on. */
void thread_enter_call(void);
void thread_leave_call(CUresult result, bool is_plain);

/* The present call waits for the GPU: surely for that stream or ALL_STREAMS, unless `context` is
 * NULL. */
void thread_begin_wait(const struct cuda_context *context, uint64_t stream);

/* The driver has returned, and whatever else the call waits for is no hang of the GPU. */
void thread_end_wait(void);

/* The key of this thread's per-thread default stream. */
uint64_t thread_stream_key(void);

/* Whether that is the key of this thread's own stream, and the thread can end before the process.
 */
bool thread_stream_ends_early(uint64_t key);

#endif

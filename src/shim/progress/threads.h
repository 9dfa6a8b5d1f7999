/* What we keep for each thread of the application: its state for the recorder, and the key of its
 * per-thread default stream. Both are given back when the thread ends. */
#ifndef CUSCRIBE_SHIM_PROGRESS_THREADS_H
#define CUSCRIBE_SHIM_PROGRESS_THREADS_H

#include "protocol/channel.h"
#include "shim/context/contexts.h"

/* These two go around every hooked call in an open session. A call that neither waits nor submits
 * work `is_plain`: between two polls of the GPU, such a call does not show that the thread has
 * moved on. */
void thread_enter_call(void);
void thread_leave_call(CUresult result, bool is_plain);

/* Tells the recorder that this thread's call waits for the GPU: for the key `stream`, or
 * ALL_STREAMS, in `context`. If `context` is NULL, what the call waits for is unknown. */
void thread_begin_wait(const struct cuda_context *context, uint64_t stream);

/* Ends that wait. Whatever else the hook waits for, such as a slow stdout, is no hang of the
 * GPU. */
void thread_end_wait(void);

/* The key of the stream that this thread means by `handle`, which is from stream_handle(). The
 * per-thread default stream has one handle, but a key for each thread. */
uint64_t thread_stream_key(CUstream handle);

/* Whether `key` is this thread's per-thread default stream, and the thread can end before the
 * process does. */
bool thread_stream_ends_early(uint64_t key);

#endif

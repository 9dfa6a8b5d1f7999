/* Finds out which stream, of which context, the application's call is about. */
#ifndef CUSCRIBE_QUEUE_H
#define CUSCRIBE_QUEUE_H

#include "streams.h"

/* The handle that means the same stream to the legacy calls that we make. */
static inline CUstream queue_stream(CUstream stream, bool per_thread)
{
    return stream       ? stream
           : per_thread ? (CUstream)CU_STREAM_PER_THREAD
                        : (CUstream)CU_STREAM_LEGACY;
}

/* Stream captures that our hooks have seen begin and not end. */
extern atomic_int open_captures;

/* Without `must_be_sure`, these two trust that our hooks have seen every context and every stream
 * capture, and so mostly need not ask the driver. That will do for a kernel that cannot print. */

/* `context` is NULL if the stream is bad or nothing is being recorded. */
struct queue queue_of(CUstream stream, bool per_thread, bool must_be_sure);

/* Then what is put in it goes into a graph, and does not run. */
bool queue_is_capturing(CUstream stream, bool per_thread, bool must_be_sure);

#endif

/* Forwards a call that waits for the GPU. Copies can wait too, and so share these with waits.c. */
#ifndef CUSCRIBE_WAITS_H
#define CUSCRIBE_WAITS_H

#include "call.h"
#include "shim/context/streams.h"

/* Makes the call, while the recorder sees this thread as waiting for the key `stream`, or
 * ALL_STREAMS, in `context` (NULL if unknown). `*through` becomes the last event before the call,
 * or 0 if the call proves nothing: it failed, or began before the session did. */
CUresult wait_forward(const struct hooked_call *call, const struct cuda_context *context,
                      uint64_t stream, uint64_t *through);

/* Makes a call that returns only when `stream` is idle, and reports that. `target` is that stream,
 * resolved with or without asking the driver. */
CUresult wait_for_stream(const struct hooked_call *call, const struct stream_ref *target,
                         CUstream stream);

#endif

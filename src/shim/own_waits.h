/* Where we wait for the GPU ourselves, always for a bounded time. */
#ifndef CUSCRIBE_OWN_WAITS_H
#define CUSCRIBE_OWN_WAITS_H

#include "streams.h"

/* For --sync: returns once the log file has the output of a launch, which event `through` covers.
 */
void own_wait_for_launch(const struct queue *queue, uint64_t through);

/* These let kernels that can print end, and others fault, before their context or the process ends.
 * The caller of own_wait_for_context() holds the context. */
void own_wait_for_context(struct context *context);
void own_wait_before_exit(void);

#endif

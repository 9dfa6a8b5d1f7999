/* Where we wait for the GPU ourselves, always for a bounded time. */
#ifndef CUSCRIBE_SETTLE_H
#define CUSCRIBE_SETTLE_H

#include "queue.h"

/* After a launch that can print: notes it, and with --sync waits for its output. */
void settle_launch(const struct queue *queue);

/* Lets kernels that can print end, before their context or the process does. */
void settle_context(struct context *context);
void settle_before_exit(void);

#endif

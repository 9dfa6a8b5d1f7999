/* Makes a context's ring. */
#ifndef CUSCRIBE_RING_SETUP_H
#define CUSCRIBE_RING_SETUP_H

#include "rings.h"

/* Makes it on first use. If it gives NULL, the context's `no_ring` says why. */
struct ring *ring_of(struct context *context);

/* The same, ready for a module to be bound to it. */
struct ring *ring_opened(struct context *context);

#endif

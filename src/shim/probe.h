/*
 * Finds out, with one-thread kernels, what CUDA does not document: where the driver keeps grid ids,
 * and where a kernel finds its own address. We do without whatever is not found.
 */
#ifndef CUSCRIBE_PROBE_H
#define CUSCRIBE_PROBE_H

#include "rings.h"

/* Both need driver_enter(). */

/* Sets the ring's `grid_count`, `stream_path` and `entry_distance`. Returns the GPU's clock less
 * ours. */
uint64_t probe_survey(struct ring *ring, CUcontext context);

/* Spends a grid id to learn it. 0 if the GPU is too busy to tell. */
uint64_t probe_grid_id(struct ring *ring);

#endif

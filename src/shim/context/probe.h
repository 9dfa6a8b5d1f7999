/* Finds out, with one-thread kernels called probes, what CUDA does not document: where the driver
 * keeps grid ids, and where a kernel finds its own address. We do without whatever is not found. */
#ifndef CUSCRIBE_SHIM_CONTEXT_PROBE_H
#define CUSCRIBE_SHIM_CONTEXT_PROBE_H

#include "ring.h"
#include "shim/cuda/driver.h"

/* What the probes run with. */
struct prober {
    CUstream stream;
    CUfunction kernels[2]; /* TAP_PROBE and TAP_PROBE_TWIN. */
    struct probe *results; /* Pinned memory, with room for a few. */
    CUdeviceptr results_address;
};

/* The way from the driver's struct for a stream to the last grid id launched in that stream. */
struct stream_path {
    size_t link;               /* The word of the struct that points to the block with the id. */
    size_t word;               /* The id's word in that block. */
    const uint64_t *own_block; /* The block of the probes' stream, or NULL if no way was found. */
};

/* The word of a CUfunction that has its kernel's address, unless the probes find another. A wrong
 * word does no harm: an instruction is taken for a kernel's only if it lies within that kernel's
 * size of the word's value. */
enum { USUAL_ENTRY_WORD = 13 };

struct probe_findings {
    const uint64_t *grid_count; /* The last grid id that the driver gave out; NULL if not found. */
    struct stream_path stream_path;
    uint32_t entry_distance; /* See struct tap_state; 0 if not found. */
    size_t entry_word;
    uint64_t clock_offset; /* The GPU's clock less ours. */
};

/* Call these two between driver_enter() and driver_leave(). */

struct probe_findings probe_survey(const struct prober *prober, CUcontext context);

/* The grid id of a new probe, or 0 if the GPU is too busy to run the probe. */
uint64_t probe_grid_id(const struct prober *prober);

#endif

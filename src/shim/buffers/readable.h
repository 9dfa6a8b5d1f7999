/* Which addresses our kernels can read without a fault. The driver does not tell whether a pool's
 * memory was freed, nor how far a run of mappings goes, so a run with --print-arg or --watch keeps
 * its own map of the allocations. */
#ifndef CUSCRIBE_SHIM_BUFFERS_READABLE_H
#define CUSCRIBE_SHIM_BUFFERS_READABLE_H

#include "buffers.h"
#include "events.h"
#include "shim/context/contexts.h"

void readable_note_allocation(enum memory_kind kind, uint64_t address, uint64_t size);

/* `size` is 1 for a call that frees the one allocation which starts at `address`. Returns whether
 * readable_find() has ever found any of that memory. */
bool readable_note_free(uint64_t address, uint64_t size);

/* As readable_note_free(), for memory that stays. */
bool readable_was_found(uint64_t address, uint64_t size);

/* The part of a buffer that can be read. */
struct readable {
    enum buffer_notice notice; /* Why `size` is 0, or is less than was asked for. */
    uint64_t base;             /* The address that the application would free. */
    uint64_t size;
    bool is_host_visible;
    bool needs_lease;
};

/* How long a kernel of ours will go on reading the buffer. */
enum reading { READING_NOW, READING_IN_GRAPH, READING_UNTIL_FREED };

/* Call between driver_enter() and driver_leave(). */
struct readable readable_find(const struct cuda_context *context, uint64_t address, uint64_t size,
                              enum reading reading);

#endif

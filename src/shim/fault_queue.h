/* The unified-memory driver's queue of this process's fatal page faults on the GPU. We only listen.
 * CUDA does not document it: the layouts are from NVIDIA's open kernel modules (uvm_ioctl.h and
 * uvm_types.h). */
#ifndef CUSCRIBE_FAULT_QUEUE_H
#define CUSCRIBE_FAULT_QUEUE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Indexes of entries. The driver moves `put_behind` once an entry is whole. */
struct fault_cursors {
    _Atomic uint32_t get_ahead, get_behind, put_ahead, put_behind;
};

/* NULL unless the queue is open. */
extern struct fault_cursors *_Atomic fault_cursors;

/* Needs a context to exist. Returns NULL, or why the queue cannot be had. */
const char *fault_queue_open(void);

static inline bool fault_queue_has_entries(void)
{
    const struct fault_cursors *cursors = fault_cursors;
    return cursors && cursors->put_behind != cursors->get_behind;
}

/* Gives the page of the oldest fault, and leaves that in the queue. False if there is none. */
bool fault_queue_peek(uint64_t *page);

void fault_queue_clear(void);

#endif

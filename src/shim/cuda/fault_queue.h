/* The unified-memory driver's queue of this process's fatal page faults on the GPU, which we only
 * read. CUDA does not document the queue: the layouts are from NVIDIA's open kernel modules
 * (uvm_ioctl.h and uvm_types.h). */
#ifndef CUSCRIBE_SHIM_CUDA_FAULT_QUEUE_H
#define CUSCRIBE_SHIM_CUDA_FAULT_QUEUE_H

#include <stdatomic.h>

#include "events.h"

enum fault_access { FAULT_READ = 1, FAULT_WRITE, FAULT_ATOMIC };

struct page_fault {
    uint64_t page; /* The address, rounded down to 4 KiB. */
    enum fault_access access;
};

/* The queue's cursors, and the id of its shared memory; NULL and -1 unless the queue is open. */
extern struct fault_cursors *_Atomic fault_cursors;
extern atomic_int fault_queue_id;

/* Call fault_queue_open() once, when a context exists. Returns NULL, or why the queue cannot be
 * had. */
const char *fault_queue_open(void);

/* Gives the oldest fault, and leaves it in the queue. False if there is none. */
bool fault_queue_peek(struct page_fault *fault);

void fault_queue_clear(void);

#endif

/* Subscribes to the unified-memory driver's queue of this process's fatal page faults on the GPU.
 * The calls are from NVIDIA's open kernel modules (uvm_ioctl.h), and change nothing but who is
 * told. */
#ifndef CUSCRIBE_SHIM_CUDA_FAULT_QUEUE_H
#define CUSCRIBE_SHIM_CUDA_FAULT_QUEUE_H

#include "protocol/fault_memory.h"

/* The id of the queue's shared memory, or -1 while the queue is not open. */
extern atomic_int fault_queue_id;

/* The cursors of the queue after fault_queue_watch(), and otherwise NULL. */
extern struct fault_cursors *_Atomic watched_faults;

/* Opens the queue at the first call, when a context must exist. Returns NULL, or why the queue
 * cannot be had. */
const char *fault_queue_open(void);

/* Sets `watched_faults`, for a run in which the driver may swallow a fault. */
void fault_queue_watch(void);

/* Gives the oldest GPU fault, and leaves it in the queue; false if there is none. The harmless
 * entries before it are removed, so that they cannot fill the queue. */
bool fault_queue_peek(struct fault_entry *fault);

void fault_queue_clear(void);

#endif

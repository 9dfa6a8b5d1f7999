/*
 * How the application ends under --core: by abort at every fault, with its output written.
 *
 * With core dumps on, the driver swallows a bad store or atomic whose kernel has ended by the time
 * that the fault is noticed: no dump is written and no error returned. The fault queue still shows
 * such a fault.
 */
#ifndef CUSCRIBE_SHIM_PROGRESS_CORE_ABORT_H
#define CUSCRIBE_SHIM_PROGRESS_CORE_ABORT_H

#include "shim/cuda/driver.h"
#include "shim/cuda/fault_queue.h"

/* Call for each new context. Returns whether dumps are on, and otherwise does nothing. */
bool core_abort_prepare(void);

/* The slow path of core_abort_if_faulted(), for when the fault queue is not empty. */
void core_abort_unless_reported(CUresult result);

/* Aborts if the driver has swallowed a fault. `result` is that of the driver call that has just
 * returned, or CUDA_SUCCESS. Any thread may call this, and must before it trusts that a launch
 * ended well. */
static inline void core_abort_if_faulted(CUresult result)
{
    if (__builtin_expect(has_queued_faults(watched_faults), false))
        core_abort_unless_reported(result);
}

#endif

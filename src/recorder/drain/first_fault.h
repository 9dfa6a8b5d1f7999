/* Notes the address and the instruction of a process's first fault. A page fault is in the driver's
 * queue, which gives its page. A warp error comes from the shim, with an exact address and the
 * instruction's, which the module's code turns into a kernel and a source line. */
#ifndef CUSCRIBE_RECORDER_DRAIN_FIRST_FAULT_H
#define CUSCRIBE_RECORDER_DRAIN_FIRST_FAULT_H

#include "code_store.h"
#include "drain.h"
#include "protocol/fault_memory.h"

/* A zeroed struct is ready for use. */
struct first_fault {
    const struct fault_memory *queue;   /* NULL if the shim has none. */
    struct event_warp_error warp_error; /* Its `context` is 0 until there is one. */
    struct buffer cubin;                /* Of the warp error's kernel; empty if unknown. */
    bool is_noted;
};

void first_fault_attach_queue(struct first_fault *fault, int memory_id);

void first_fault_add_warp_error(struct first_fault *fault, const struct code_store *known,
                                const struct event_warp_error *event, struct span tail);

/* Writes the `bad-address`, `instruction` and `site` notes, as far as they are known, at the first
 * call only. `error` is NULL if the process died with none. `drain` is that of the error's context,
 * read to its end, or NULL. */
void first_fault_note(struct first_fault *fault, const struct sink *sink, struct drain *drain,
                      const struct event_error *error);

#endif

/* The memory of the unified-memory driver's queue of page faults. The driver fills it, and the shim
 * and the recorder both read it, so a fault is still known after a kill. CUDA does not document the
 * queue: the layouts are from NVIDIA's open kernel modules (uvm_types.h). */
#ifndef CUSCRIBE_PROTOCOL_FAULT_MEMORY_H
#define CUSCRIBE_PROTOCOL_FAULT_MEMORY_H

#include <stdatomic.h>

#include "events.h"

enum { UVM_EVENT_FATAL_FAULT = 6 };

/* The driver wants FAULT_ENTRIES to be a power of two, and both the cursors and the entries to
 * start on a page boundary. */
enum { FAULT_ENTRIES = 1024, LARGEST_PAGE = 64 << 10 };

enum fault_access { FAULT_READ = 1, FAULT_WRITE, FAULT_ATOMIC };

struct fault_entry {
    uint8_t event, kind, access, processor, reason, padding[3];
    uint64_t page, time, unused[5]; /* `page` is the address, rounded down to 4 KiB. */
};

struct fault_memory {
    union {
        struct fault_cursors cursors;
        char first_page[LARGEST_PAGE];
    };
    struct fault_entry entries[FAULT_ENTRIES];
    /* Room in case a driver's entries are larger. */
    char spare[FAULT_ENTRIES * sizeof(struct fault_entry)];

    /* The shim's copy of the first GPU fault, which outlasts its place in the queue. */
    struct fault_entry first;
    atomic_bool has_first;
};

/* Steps `*index` from the oldest entry past those that harm no kernel. Returns whether it then is
 * at a GPU's fault, and not at the end of the queue. */
bool fault_memory_seek(const struct fault_memory *memory, uint32_t *index);

/* Gives the first GPU fault that the process has had. False if there was none. */
bool fault_memory_first(const struct fault_memory *memory, struct fault_entry *fault);

#endif

#include "fault_memory.h"

/* The queue also has the CPU's faults on managed memory, and those of prefetches. */
static bool is_gpu_fault(const struct fault_entry *entry)
{
    enum { CPU = 0 };
    return entry->event == UVM_EVENT_FATAL_FAULT && entry->processor != CPU &&
           entry->access >= FAULT_READ && entry->access <= FAULT_ATOMIC;
}

bool fault_memory_seek(const struct fault_memory *memory, uint32_t *index)
{
    *index = __atomic_load_n(&memory->cursors.get_behind, __ATOMIC_ACQUIRE) % FAULT_ENTRIES;
    uint32_t end = __atomic_load_n(&memory->cursors.put_behind, __ATOMIC_ACQUIRE) % FAULT_ENTRIES;
    while (*index != end && !is_gpu_fault(&memory->entries[*index]))
        *index = (*index + 1) % FAULT_ENTRIES;
    return *index != end;
}

/* The shim sets `has_first` before it empties the queue, so the queue is read before that flag. */
bool fault_memory_first(const struct fault_memory *memory, struct fault_entry *fault)
{
    uint32_t index;
    bool is_queued = fault_memory_seek(memory, &index);
    *fault = memory->entries[index];
    if (!memory->has_first)
        return is_queued;
    *fault = memory->first;
    return is_gpu_fault(fault);
}

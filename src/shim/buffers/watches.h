/* The buffers that are being watched, and the end of leases. */
#ifndef CUSCRIBE_SHIM_BUFFERS_WATCHES_H
#define CUSCRIBE_SHIM_BUFFERS_WATCHES_H

#include "kernels.h"

/* For cuscribe.watch(), whose caller keeps the memory alive. `shape` is `TYPE[DIMS]`. Returns NULL,
 * or what was expected of the buffer. */
const char *watch_begin(uint64_t address, const char *label, const char *shape, uint32_t *id);
void watch_end(uint32_t id);

/* Call before the driver frees memory; `size` is as for readable_note_free(). This ends the watches
 * of that memory, and returns once no kernel of ours can read it. */
void watches_note_free(uint64_t address, uint64_t size, bool is_captured);

/* As watches_note_free(), for a mapping that stays but that `device` can no longer read. */
void watches_note_closing(uint64_t address, uint64_t size, CUdevice device);

/* Call for work that may write to a watched buffer and gets no bracket. */
void watches_note_unchecked_work(void);

/* Call when memory is opened to another process or device, which can then write at any time. */
void watches_note_export(void);

/* Call at each cuMemMap, even before any watch. */
void watches_note_mapping(void);

/* For the rest, hold the kernels' lock and be between driver_enter() and driver_leave(). */

/* Starts to watch the buffer of `request`, and returns the id of its lease; 0 if there is no room.
 */
uint32_t watches_add(struct buffer_kernels *kernels, struct buffer_request request,
                     struct special_bits special, struct readable readable, uint32_t spec_number);

/* Whether a write to this range can change a watched buffer. */
bool watches_may_overlap(const struct buffer_kernels *kernels, uint64_t address, uint64_t size);

/* Where a bracket's kernels go. */
struct check_place {
    struct buffer_kernels *kernels;
    CUstream stream;
    uint32_t bracket;
    bool is_captured;
    size_t watch_specs; /* How many specs --watch has. */
};

void watches_check_ahead(const struct check_place *place);
void watches_check_behind(const struct check_place *place);

#endif

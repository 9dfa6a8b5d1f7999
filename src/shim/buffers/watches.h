/* The buffers that are being watched. The caller holds the lock of brackets.c. */
#ifndef CUSCRIBE_SHIM_BUFFERS_WATCHES_H
#define CUSCRIBE_SHIM_BUFFERS_WATCHES_H

#include "kernels.h"

/* Starts to watch the buffer of `request`, and sets the request's `lease`, which names the watch.
 * False if there is no room for it. Call between driver_enter() and driver_leave(). */
bool watches_add(struct buffer_kernels *kernels, struct buffer_request *request,
                 struct special_bits special, struct readable readable);

/* Forgets the watch, if any, whose lease has ended. Call between driver_enter() and driver_leave().
 */
void watches_remove(uint32_t lease);

bool watches_exist_in(const struct buffer_kernels *kernels);

/* Makes the next bracket check the buffers ahead of its work too. */
void watches_doubt_shadows(void);

/* Where a check goes. */
struct check_place {
    const struct buffer_kernels *kernels;
    CUstream stream;
    uint32_t bracket;
    bool is_captured;
};

void watches_check_ahead(const struct check_place *place);
void watches_check_behind(const struct check_place *place);

#endif

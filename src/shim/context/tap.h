/* Compiles the tap, our device code in src/device, once for each architecture. */
#ifndef CUSCRIBE_SHIM_CONTEXT_TAP_H
#define CUSCRIBE_SHIM_CONTEXT_TAP_H

#include <stdbool.h>

#include "base/buffer.h"

/* Unless tap_is_compiled(sm), a context of that architecture must be current. The cubin lives as
 * long as the process. NULL if the driver cannot compile the tap. */
const struct buffer *tap_cubin(unsigned sm);

bool tap_is_compiled(unsigned sm);

#endif

/* The sizes and places of a kernel's parameters, as the driver tells them. */
#ifndef CUSCRIBE_SHIM_CODE_PARAMETERS_H
#define CUSCRIBE_SHIM_CODE_PARAMETERS_H

#include "base/span.h"
#include "events.h"

/* Kernels with the same parameters share one layout, which is never changed or freed. */
struct parameter_layout {
    uint32_t id;         /* Of its event_parameters; 0 if the driver does not tell. */
    uint16_t kept_count; /* The parameters of which any bytes are kept. */
    uint16_t kept_bytes; /* The size of `argument_block.words`. */
    struct parameter parameters[];
};

/* Asks the driver about a CUfunction or a CUkernel; `is_cu_kernel` is false if not known. `cubin`
 * is from parameters_note_cubin(), or 0. NULL after a failure that may pass. */
const struct parameter_layout *parameters_ask(const void *handle, bool is_cu_kernel,
                                              uint64_t cubin);

/* The layout of `count` addresses, 1 or 2, for a memset or a copy. NULL if memory ran out. */
const struct parameter_layout *parameters_of_transfer(unsigned count);

/* Tells the recorder where Triton would have cached `cubin`, and returns the cubin's id. */
uint64_t parameters_note_cubin(struct span cubin);

#endif

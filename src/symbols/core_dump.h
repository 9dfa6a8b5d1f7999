/* Reads a core dump of the CUDA driver: what faulted, and where each warp stood. */
#ifndef CUSCRIBE_CORE_DUMP_H
#define CUSCRIBE_CORE_DUMP_H

#include <stdint.h>

#include "base/span.h"
#include "line_table.h"

enum { CORE_EXCEPTION_ASSERT = 12 };

/* Where an address lies in the code. The strings may hold any bytes, and last as long as
 * the dump. */
struct code_place {
    const char *function; /* The function's symbol. NULL if the address is in no known code. */
    bool is_kernel;
    uint64_t offset;           /* From the start of the function. */
    struct inline_chain chain; /* Empty without line information. */
};

/* Where some of a warp's lanes stood. Strings last as long as the dump. */
struct core_stop {
    const char *kernel;      /* The kernel's symbol, or NULL. */
    struct code_place place; /* The caller's place, if only the caller has line information. */
    bool has_block, has_thread;
    uint32_t block[3], thread[3];
    uint64_t grid_id; /* This and the two sizes are known if `has_block`. */
    uint32_t grid_size[3], block_size[3];
    uint32_t warp;   /* The warp's index within its block. */
    uint64_t serial; /* The same for the stops of one warp, and for no others. */
};

struct core_fault {
    uint32_t exception; /* 0 for a trap, which the driver gives no code. */
    struct core_stop stop;
};

struct core_dump;

/* `bytes` must outlast the result. On failure the result is NULL, and `*problem` completes the
 * sentence "the dump ...". */
struct core_dump *core_dump_open(struct span bytes, const char **problem);
void core_dump_close(struct core_dump *dump);

/* False if the dump shows no fault. */
bool core_dump_fault(struct core_dump *dump, struct core_fault *fault);

/* Calls `visit` for each place at which a warp has lanes, one warp after the other. */
void core_dump_stops(struct core_dump *dump, void (*visit)(void *, const struct core_stop *),
                     void *context);

/* A name such as `illegal address`, or NULL for a code that is not known. */
const char *core_exception_name(uint32_t exception);

#endif

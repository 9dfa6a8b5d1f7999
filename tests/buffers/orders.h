/* What script.c tells a kernel to do. Every kernel takes a pointer to this first, since a kernel of
 * the stand-in sees no other argument. */
#ifndef CUSCRIBE_BUFFERS_ORDERS_H
#define CUSCRIBE_BUFFERS_ORDERS_H

#include <stdint.h>

struct poke_orders {
    uint64_t address; /* Where to store the low `size` bytes of `bits`, `count` times in a row. */
    uint64_t bits;
    uint64_t size;
    uint64_t count;
    uint64_t milliseconds; /* How long the kernel runs after that. */
    uint64_t faults;
};

struct pointer_in_struct {
    uint64_t number;
    uint64_t pointer;
};

#endif

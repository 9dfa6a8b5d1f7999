/* What the interpreter tells a kernel to do. Both structs lie in mapped host memory. */
#ifndef CUSCRIBE_PLANTED_ORDERS_H
#define CUSCRIBE_PLANTED_ORDERS_H

#include <stdint.h>

/* As in ACTIONS of generator.py. From ACT_LOAD on, they are a culprit's. */
enum action {
    ACT_NOTHING,
    ACT_LINGER,
    ACT_LOAD,
    ACT_STORE,
    ACT_MISALIGN,
    ACT_TRAP,
    ACT_ASSERT,
    ACT_HANG
};

enum { BLOCKS = 2, GATE_MILLISECONDS = 2000, HANG_MILLISECONDS = 20000 };

struct gate {
    int is_open;   /* The culprit waits for this, so that the host can queue more behind it. */
    int is_passed; /* The culprit is about to strike. */
};

struct orders {
    int action;
    int line;      /* Of the script. A kernel that prints, prints this. */
    int awaits;    /* It waits for its primary, as a dependent launch may. */
    uint64_t gate; /* Device addresses, both. */
    uint64_t scratch;
};

const void *standin_cubin(void);

#endif

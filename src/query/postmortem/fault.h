/* What the driver had to say of a fault, with no core dump: the address and the instruction. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_FAULT_H
#define CUSCRIBE_QUERY_POSTMORTEM_FAULT_H

#include "query/query.h"
#include "sites.h"

enum { FAULT_PAGE_SIZE = 4096 };

/* From a `bad-address` note. A zeroed struct stands for an unknown address. */
struct fault_address {
    bool is_known;
    bool is_exact; /* Otherwise `value` is rounded down to FAULT_PAGE_SIZE. */
    /* `value` is an address that can be compared with a launch's pointer arguments. Otherwise it
     * is, or may be, an offset into `space`. */
    bool is_pointer;
    uint64_t value;
    struct span access; /* `read`, `write`, `atomic`, or empty. */
    struct span space;  /* `global`, `shared`, `local`, or empty. */
};

/* From an `instruction` note. The spans are empty where not known. */
struct fault_instruction {
    struct span kernel, signature; /* Of the kernel that ran the instruction. */
    struct span function;          /* The function that holds it, as its cubin names it. */
    uint64_t offset;               /* In `function`. */
    struct span site;              /* FILE:LINE */
    struct site_chain sites;       /* `site`, and the calls that were inlined on the way there. */
    bool is_stack_overflow;
    bool is_ours; /* The instruction is in cuscribe's own `vprintf`. */
};

/* A log's notes about its first fault. A zeroed struct has none. */
struct fault_notes {
    const struct kept *address, *instruction;
    const struct kept *sites[LONGEST_CHAIN];
    size_t site_count;
};

/* `note` is a `bad-address`, `instruction` or `site` note. */
void fault_notes_add(struct query *query, struct fault_notes *notes, const struct log_record *note);

/* `note` may be NULL. */
struct fault_address fault_address_of(const struct kept *note);

struct fault_instruction fault_instruction_of(struct query *query, const struct fault_notes *notes);

#endif

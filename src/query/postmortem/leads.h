/* Sets a fault's address beside the suspects' arguments, to find the likely launch and the pointer
 * that went astray. None of this is proof: a kernel can also load a pointer from memory. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_LEADS_H
#define CUSCRIBE_QUERY_POSTMORTEM_LEADS_H

#include "evidence.h"
#include "fault.h"

/* What leads_find() needs to know of the fault and its suspects. */
struct lead_question {
    const struct suspects *suspects;
    struct log_id id; /* As much of the culprit's id as is known. */
    struct fault_address address;
    const struct kept *memory; /* The `memory` note, or NULL. */
    bool is_illegal_address;
    bool may_guess; /* The culprit is among the suspects, and is not known for sure. */
};

/* A zeroed struct has found nothing. */
struct leads {
    struct log_id likely; /* The number is 0 if the evidence fits several launches of the kernel. */
    struct span reason;   /* Empty if nothing is likely. */

    /* The arguments of the culprit, or of the likely launch; or, if `are_shared`, those that all
     * suspects have in common. May be NULL. */
    const struct argument_list *arguments;
    bool are_shared;

    struct pointer memory;       /* What the address points to. */
    uint64_t freed_microseconds; /* How long before the error that memory was freed. */

    /* The pointer that is nearest the address, and its argument; or NULL. */
    const struct argument *argument;
    const struct pointer *pointer;
    int64_t offset;
    unsigned wrapped_size; /* If `offset` fits a wrapped 32-bit index, the size of its elements. */

    /* If the address is far from every pointer of every suspect, how far from the nearest. */
    uint64_t far_from_all;
};

void leads_find(struct query *query, struct leads *leads, const struct lead_question *question);

static inline uint64_t magnitude(int64_t offset)
{
    return offset < 0 ? -(uint64_t)offset : (uint64_t)offset;
}

/* Where an earlier launch was given memory that the culprit was given too. */
struct shared_memory {
    const struct argument *argument; /* The culprit's; NULL if they share no allocation. */
    int64_t offset;                  /* Of the earlier launch's pointer from the culprit's. */
};

/* Finds the two pointers into one allocation that lie nearest each other. */
struct shared_memory leads_shared_memory(const struct leads *leads, const struct suspect *earlier);

#endif

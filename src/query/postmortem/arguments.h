/* The arguments that a log notes for a suspect, a graph's node or a refused launch. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_ARGUMENTS_H
#define CUSCRIBE_QUERY_POSTMORTEM_ARGUMENTS_H

#include "query/store.h"

/* An address, and what it points to. */
struct pointer {
    uint64_t address;
    /* The kind of memory, as in the log: `device`, `host`, `null`... Empty for a non-pointer. */
    struct span memory;
    uint64_t base, size; /* Of the allocation; `size` is 0 if there is none. */
    struct span state;
    uint64_t at; /* Its offset in the argument, for a pointer inside a struct. */
};

struct inner_pointer {
    STAILQ_ENTRY(inner_pointer) link;
    struct pointer pointer;
};

/* Spans are as the log has them, and empty where unknown. */
struct argument {
    STAILQ_ENTRY(argument) link;
    uint64_t index, bytes;
    struct span name, type, value;
    struct pointer pointer;
    STAILQ_HEAD(, inner_pointer) inner;
};

/* One launch's arguments. A replay has a chain of these, one for each node that was noted. */
struct argument_list {
    struct argument_list *next;
    struct log_id id;
    STAILQ_HEAD(, argument) items;
    uint64_t missing; /* Arguments that have no note, or no value. */
    bool is_opaque;   /* The launch, or its replay, may reach memory that the notes do not show. */
    uint64_t hash;    /* Equal for launches with the same values and the same memory behind them. */
};

/* The launch and the argument that the next notes describe. An `arguments` note starts a list at
 * `*tail`. With `tail` NULL, as in a zeroed struct, no list is started. */
struct argument_reader {
    struct argument_list **tail;
    struct store *store;
    size_t room; /* Once `store` has this many bytes, further notes are left out. */
    struct argument_list *list;
    struct argument *argument;
};

/* Call it for every note of a log. One that names the next launch zeroes `reader`, for the caller
 * to set if it wants that launch's arguments. */
void arguments_read(struct query *query, struct argument_reader *reader,
                    const struct log_entry *note);

/* The list of launch `id` in the chain, or NULL. */
const struct argument_list *arguments_find(const struct argument_list *chain,
                                           const struct log_id *id);

/* Reads a note's `value`, `memory`, `base`, `size` and `state`. The spans point into the note. */
struct pointer pointer_of(const struct log_entry *note);

static inline bool pointer_is_freed(const struct pointer *pointer)
{
    return pointer->size && span_is(pointer->state, "freed");
}

static inline bool pointer_may_be_freed(const struct pointer *pointer)
{
    return pointer->size && !span_is(pointer->state, "live");
}

/* Word `index` of an argument that the log has in hex. False past its end, and for a number. */
bool argument_word(const struct argument *argument, size_t index, uint64_t *word);

#endif

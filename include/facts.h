/* Facts about a launch, a replay or a graph node. The shim sends them inside the event that
 * describes their subject, and the ledger stores them as opaque bytes. fact_notes.c and
 * argument_notes.c, in src/recorder/output, log them when a launch needs explaining. */
#ifndef CUSCRIBE_FACTS_H
#define CUSCRIBE_FACTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A launch has the facts of the call that made it, and a node those of the call that captured it.
 * Neither has two of one kind. */
enum fact_kind {
    FACT_STACK,     /* A uint64_t: the id of the innermost event_frame. */
    FACT_RANGES,    /* The names of the open NVTX ranges, oldest first, each ended by a NUL. */
    FACT_ARGUMENTS, /* A struct argument_block. A node's travels apart; see event_node_arguments. */
    FACT_BRACKET,   /* A struct fact_bracket, and for a node then each struct printed_pointer. */
};

/* The work has our kernels for --print-arg or --watch around it, whose records carry `id`. */
struct fact_bracket {
    uint64_t id;
};

/* A pointer that --print-arg found at byte `at` of an argument_block's words when a node was
 * captured. If the application gives the node another, our kernels go on printing this one. */
struct printed_pointer {
    uint64_t at;
    uint64_t value;
};

/* Each argument in turn, padded with zeros to whole words, until MOST_ARGUMENT_BYTES are full. */
struct argument_block {
    uint32_t layout; /* The id of an event_parameters. */
    /* The low 32 bits of the number of the last event before the launch call began, which orders
     * the launch among allocations and frees; 0 for a node. */
    uint32_t begun;
    uint64_t words[];
};

/* CUDA's usual limit of 4 KiB on a kernel's parameters, and room for padding. */
enum { MOST_ARGUMENT_BYTES = 4096 + 256 };

static inline size_t whole_words(size_t bytes)
{
    return (bytes + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

/* How many of an argument's `size` bytes a block holds, if those before it take `used`. */
static inline size_t argument_bytes_kept(size_t size, size_t used)
{
    return size < MOST_ARGUMENT_BYTES - used ? size : MOST_ARGUMENT_BYTES - used;
}

/* Room for one fact of every kind, at its largest. */
enum { MOST_FACT_BYTES = 2048 + 16 + MOST_ARGUMENT_BYTES + 160 };

/* In a list, zeros pad `value` to a whole number of words, and the next fact follows. */
struct fact {
    uint32_t kind;
    uint32_t size; /* Of `value`, in bytes. */
    uint64_t value[];
};

/* A view of a list of facts. A zeroed struct is an empty list. */
struct facts {
    const void *bytes; /* Aligned to a word. */
    size_t size;
};

/* The bytes that a fact takes in a list. */
static inline size_t fact_stride(size_t value_size)
{
    return sizeof(struct fact) + whole_words(value_size);
}

/* Takes the first fact off `rest`. NULL at the end of the list, or if a size overruns it. */
static inline const struct fact *facts_take(struct facts *rest)
{
    const struct fact *fact = rest->bytes;
    if (rest->size < sizeof *fact || rest->size < fact_stride(fact->size))
        return NULL;
    rest->bytes = (const char *)fact + fact_stride(fact->size);
    rest->size -= fact_stride(fact->size);
    return fact;
}

/* NULL if the list has no fact of this kind. */
static inline const struct fact *facts_find(struct facts facts, enum fact_kind kind)
{
    const struct fact *fact = facts_take(&facts);
    while (fact && fact->kind != kind)
        fact = facts_take(&facts);
    return fact;
}

/* Reads 8 bytes from byte `at` of the words of a FACT_ARGUMENTS. False if `arguments` is NULL, or
 * has too few. */
static inline bool arguments_read_word(const struct fact *arguments, uint64_t at, uint64_t *word)
{
    const size_t head = sizeof(struct argument_block);
    if (!arguments || at > MOST_ARGUMENT_BYTES || head + at + sizeof *word > arguments->size)
        return false;
    memcpy(word, (const char *)arguments->value + head + at, sizeof *word);
    return true;
}

/* The id in the list's FACT_BRACKET, or 0. */
static inline uint32_t facts_bracket(struct facts facts)
{
    const struct fact *fact = facts_find(facts, FACT_BRACKET);
    return fact && fact->size >= sizeof(struct fact_bracket) ? (uint32_t)fact->value[0] : 0;
}

/* Builds a list on the stack. Start it with `size = 0`, as an initializer would zero all of
 * `bytes` on every launch. */
struct fact_builder {
    size_t size;
    _Alignas(uint64_t) char bytes[MOST_FACT_BYTES];
};

/* Appends a fact, and returns where the caller writes its `size` bytes. NULL if it does not fit. */
static inline void *fact_reserve(struct fact_builder *builder, enum fact_kind kind, size_t size)
{
    size_t stride = fact_stride(size);
    if (size > MOST_FACT_BYTES || stride > MOST_FACT_BYTES - builder->size)
        return NULL;
    char *start = builder->bytes + builder->size;
    memset(start + stride - sizeof(uint64_t), 0, sizeof(uint64_t));
    memcpy(start, &(struct fact){kind, (uint32_t)size}, sizeof(struct fact));
    builder->size += stride;
    return start + sizeof(struct fact);
}

/* Appends a copy of `value`, unless it does not fit. */
static inline void fact_add(struct fact_builder *builder, enum fact_kind kind, const void *value,
                            size_t size)
{
    void *room = fact_reserve(builder, kind, size);
    if (room)
        memcpy(room, value, size);
}

static inline struct facts facts_built(const struct fact_builder *builder)
{
    return (struct facts){builder->bytes, builder->size};
}

#endif

/* The values of --print-arg and --watch, `KERNEL:ARG:TYPE[DIMS]`, and the types of their elements.
 */
#ifndef CUSCRIBE_BUFFER_SPEC_H
#define CUSCRIBE_BUFFER_SPEC_H

#include "base/span.h"
#include "buffers.h"
#include "verdict/verdict.h"

enum { BUFFER_NAME_SIZE = 64 };

#define MOST_PRINTED_ELEMENTS (UINT64_C(1) << 24)
#define MOST_WATCHED_BYTES (UINT64_C(1) << 30)

struct element_type {
    const char *name;
    uint32_t size;
    enum { ELEMENT_SIGNED, ELEMENT_UNSIGNED, ELEMENT_FLOAT } form;
    int fraction_bits;
    struct special_bits special;
};

/* NULL if the shape is not one that shape_parse() gives. */
const struct element_type *shape_type(const struct buffer_shape *shape);

/* Reads `TYPE[DIMS]`. Returns NULL, or else a description of the valid values. */
const char *shape_parse(const char *text, bool is_watch, struct buffer_shape *shape);

/* An element's value as printf takes it: an int64_t, a uint64_t or the bits of a double. */
uint64_t element_widen(const struct element_type *type, uint64_t bits);
void elements_widen(const struct element_type *type, const uint64_t *bits, size_t count,
                    uint64_t *wide);

/* The conversion that prints what element_widen() gives, so that it reads back the same. */
const char *element_conversion(const struct element_type *type);

struct buffer_spec {
    char text[384]; /* As it was given. */
    char kernel[256];
    char name[BUFFER_NAME_SIZE]; /* Empty if the argument is given by `index`. */
    uint32_t index;
    uint32_t offset; /* Of the pointer, in the argument's bytes. */
    bool is_watch;
    uint32_t number; /* From 1, among the specs of its option. */
    struct buffer_shape shape;
};

struct buffer_specs {
    size_t count;
    struct buffer_spec at[MOST_SPECS];
};

/* Appends the specs of one option, which semicolons part. Returns NULL, or else appends none and
 * returns a description of the valid values. */
const char *buffer_specs_add(struct buffer_specs *specs, const char *text, bool is_watch);

/* The recorder's answer, for one spec, to an event_match_specs. */
struct spec_match {
    bool is_match;
    uint32_t argument;
    char label[BUFFER_NAME_SIZE + 8]; /* With room for _BYTES. */
};

#endif

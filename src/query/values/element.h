/* Reads an output line as one element of a printed array. */
#ifndef CUSCRIBE_QUERY_VALUES_ELEMENT_H
#define CUSCRIBE_QUERY_VALUES_ELEMENT_H

#include "log/entry.h"

struct number {
    long double value; /* Holds any double and any 64-bit integer exactly. */
    bool is_integer;
};

/* The size of the decimal or hexadecimal number, nan or inf that `text` starts with, or 0. */
size_t number_size(struct span text);

/* `text` must be one number, as number_size() delimits it. */
struct number number_parse(struct span text);

enum { ELEMENT_RANK_LIMIT = 8 };

/* A plain line is one in no framework's format, and `field` says which of its numbers is the
 * element. A `field` above 0 counts from the left, and has frameworks' lines read as plain ones
 * too. */
enum { FIELD_LAST = 0, FIELD_FIRST_NAN = -1 };

/* What stands for each number in a plain line's label. */
#define ELEMENT_BLANK "{}"

struct element {
    struct span label;  /* Escaped as in the log. */
    struct span digits; /* The value as it was printed. */

    /* `per_thread` is set if the line has no index. The array then lies over blocks and threads,
     * and `index` is the thread's z, y and x. Otherwise each block has an array of its own. */
    bool per_thread;
    uint32_t rank, index[ELEMENT_RANK_LIMIT]; /* `index` is zeros from `rank` on. */
    uint32_t block[3];
    int field; /* The element's place among a plain line's numbers, from 1; else 0. */
};

/* False if `line` holds no element. The label may be built in `scratch`, so the caller tests
 * `scratch->failed`. */
bool element_parse(const struct log_entry *line, int field, struct buffer *scratch,
                   struct element *element);

/* As element_parse(), for only the lines of Triton, JAX Pallas and TileLang. */
bool element_parse_framework(const struct log_entry *line, struct buffer *scratch,
                             struct element *element);

#endif

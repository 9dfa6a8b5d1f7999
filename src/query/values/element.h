/* Reads an output line as one element of a printed array. */
#ifndef CUSCRIBE_QUERY_VALUES_ELEMENT_H
#define CUSCRIBE_QUERY_VALUES_ELEMENT_H

#include "log/entry.h"
#include "number.h"

enum { ELEMENT_RANK_LIMIT = 8 };

/* Which number of a plain line is the element. Others count from 1, and make every line plain. */
enum { FIELD_LAST = 0, FIELD_FIRST_NAN = -1 };

/* What stands for each number in a plain line's label. */
#define ELEMENT_BLANK "{}"

struct element {
    struct span label;  /* Escaped as in the log. */
    struct span digits; /* The value as it was printed. */

    /* The line has no index, so the array lies over blocks and threads: `index` is the thread's z,
     * y and x. Otherwise each block has an array of its own. */
    bool per_thread;
    uint32_t rank, index[ELEMENT_RANK_LIMIT]; /* Zeros follow the index. */
    uint32_t block[3];
    int field; /* Which number of a plain line it is, from 1; 0 in a framework's line. */
};

/* False if the line holds no element. The label may be in `scratch`, whose failure the caller is to
 * test. */
bool element_parse(const struct log_entry *line, int field, struct buffer *scratch,
                   struct element *element);

/* The same for only the lines of Triton, JAX Pallas and TileLang. */
bool element_parse_framework(const struct log_entry *line, struct buffer *scratch,
                             struct element *element);

#endif

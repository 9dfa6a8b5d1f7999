/* Joins lines that each hold one row into matrices, and names them by the headings above them. It
 * takes the lines of one block at a time, in the order printed. */
#ifndef CUSCRIBE_QUERY_VALUES_MATRIX_H
#define CUSCRIBE_QUERY_VALUES_MATRIX_H

#include "base/table.h"
#include "element.h"

enum { HEADING_SIZE_LIMIT = 200 };

/* How sure it is that a line heads the rows after it. */
enum heading_kind {
    HEADING_NONE,
    HEADING_COUNTS, /* It has numbers, all of them integers, as in `tile 3`. */
    HEADING_WORDS,  /* It has no number. */
    HEADING_COLON,  /* It ends in a colon or an equals sign, or it is CuTe's. */
};

struct heading {
    enum heading_kind kind;
    uint64_t serial; /* Of its line. */
    size_t label_size, site_size;
    char label[HEADING_SIZE_LIMIT], site[HEADING_SIZE_LIMIT];
};

/* A zeroed struct has seen no line. */
struct matrices {
    struct table threads; /* Each value is a struct matrix. */
    struct table steps;   /* How many matrices each thread has printed of each array. */
    uint64_t blocks;
    struct heading latest; /* The block's latest heading, from any thread. */
    bool failed;           /* Memory ran out. */
};

/* Where a line's row lies. The array's spans last until the thread's next line. */
struct matrix_row {
    struct array_id array;
    uint64_t step;
    uint32_t index[RANK_LIMIT]; /* Of the row's first value. */
    uint32_t column_axis;
};

void matrices_start_block(struct matrices *matrices);

/* Takes every line of the block. Returns whether the line is a row, and if so sets `*row`. */
bool matrices_add(struct matrices *matrices, const struct log_entry *line, uint64_t serial,
                  const struct printed *printed, struct matrix_row *row);

void matrices_free(struct matrices *matrices);

#endif

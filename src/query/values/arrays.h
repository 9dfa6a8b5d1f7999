/* Lists the arrays that a run printed. */
#ifndef CUSCRIBE_QUERY_VALUES_ARRAYS_H
#define CUSCRIBE_QUERY_VALUES_ARRAYS_H

#include "query/query.h"
#include "shape.h"

struct arrays {
    struct query query;
    uint64_t listed; /* The rows for which array_is_listed() holds. */
};

/* One print of an array, and an element in it. */
struct array_print {
    const struct log_process *process; /* NULL if there is no such print. */
    uint64_t launch, step;
    struct location location;
};

/* All prints of one array by one kernel, in all logs. */
struct array_row {
    struct span kernel;
    struct array_id id;
    struct shape shape; /* Large enough for every print. */
    uint64_t launches;
    uint64_t prints;      /* How often each launch printed its first element, summed. */
    struct spread spread; /* An element counts once as NaN or infinite, however many copies are. */

    struct array_print first; /* The first launch, and its lowest block. */

    /* The launch of the earliest NaN, and that launch's NaN with the lowest step and place. */
    struct array_print nan;
    uint64_t nan_microseconds, nan_serial; /* Of the earliest NaN's line. */
};

struct arrays *arrays_read(struct log_reader *logs, const struct filter *filter,
                           const struct line_form *form);

/* Gives the arrays in the order first printed. `*row` is valid until the next call. */
bool arrays_next_row(struct arrays *arrays, struct array_row *row);

/* A list shows the last value of each line, and its other values only if they are not all
 * finite. */
static inline bool array_is_listed(const struct array_row *row)
{
    return row->id.is_last_field || row->spread.nans || row->spread.infinities;
}

/* Orders the times of NaNs. The order of reading breaks ties. */
static inline bool is_earlier(uint64_t microseconds, uint64_t serial, uint64_t other_microseconds,
                              uint64_t other_serial)
{
    return microseconds != other_microseconds ? microseconds < other_microseconds
                                              : serial < other_serial;
}

#endif

/* Turns the logs' lines into elements of arrays. The list of arrays, `tile` and `diff --elements`
 * all get their elements here, so they cannot disagree. */
#ifndef CUSCRIBE_QUERY_VALUES_ELEMENTS_H
#define CUSCRIBE_QUERY_VALUES_ELEMENTS_H

#include "element.h"
#include "query/query.h"

/* The element's spans last only for the call. */
typedef void element_visitor(void *context, const struct element *element);

/* Counts of the lines that pass all filters. */
struct line_counts {
    uint64_t with_values, others;
};

/* Which elements get their `step`. In a block of very many elements, waiting for it takes a sort.
 */
enum stepping { STEPS_OF_ALL, STEPS_OF_NONFINITE };

/* Reads the lines that pass `tags`, and visits each of their values: by launch and block, and in no
 * set order within a block. Lines that fail the filters of text or time are visited too, with
 * `passes` false, since leaving them out would change the `step` of later elements. Of `query`, it
 * changes only `error` and `has_lines`. */
struct line_counts elements_read(struct query *query, struct log_filter tags,
                                 const struct line_form *form, enum stepping stepping,
                                 element_visitor *visit, void *context);

#endif

/* Turns the logs' lines into elements of arrays. The list of arrays, `tile` and `diff --elements`
 * all get their elements here, so they cannot disagree. */
#ifndef CUSCRIBE_QUERY_VALUES_ELEMENTS_H
#define CUSCRIBE_QUERY_VALUES_ELEMENTS_H

#include "element.h"
#include "query/query.h"

/* The element's spans last only for the call. */
typedef void element_visitor(void *context, const struct element *element);

/* Reads the lines that pass `tags`, and visits each of their values: by log, launch and block, and
 * in no set order within a block. Lines that fail the filters of text or time are visited too,
 * since leaving them out would renumber the steps. Returns how many lines held no value. An error
 * goes to `query->error`; nothing else in the query is changed. */
uint64_t elements_read(struct query *query, struct log_filter tags, const struct line_form *form,
                       element_visitor *visit, void *context);

#endif

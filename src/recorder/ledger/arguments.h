/* Keeps the arguments of launches and graph nodes as bytes, and the layouts that give them sense.
 */
#ifndef CUSCRIBE_RECORDER_LEDGER_ARGUMENTS_H
#define CUSCRIBE_RECORDER_LEDGER_ARGUMENTS_H

#include "base/span.h"
#include "base/table.h"
#include "events.h"

/* The arguments of each launch of a submission. A graph's replays share one set until a node is
 * updated, and after that still share the arguments of the other nodes. */
struct argument_set;

/* NULL if memory ran out. */
struct argument_set *argument_set_of_one(struct facts arguments);

/* Applies the tail of an event_node_arguments, for a graph of `count` nodes. The caller's hold on
 * `set`, which may be NULL, passes to the result. NULL, for "unknown", if `updates` is empty or
 * malformed or memory ran out. */
struct argument_set *argument_set_update(struct argument_set *set, size_t count,
                                         struct span updates);

/* Both take NULL. */
struct argument_set *argument_set_hold(struct argument_set *set);
void argument_set_release(struct argument_set *set);

/* A list of one FACT_ARGUMENTS, or an empty list. */
struct facts argument_set_at(const struct argument_set *set, size_t index);

struct bare_cubin {
    struct event_cubin event;
    char triton_cache[];
};

struct layout {
    uint64_t cubin; /* A key of `layouts.cubins`, or 0. */
    size_t count;
    struct parameter parameters[];
};

/* A zeroed struct is empty. What cannot be stored is left out, and its arguments stay unknown. */
struct layouts {
    struct table by_id;
    struct table cubins; /* A struct bare_cubin for each hash. */
};

void layouts_add(struct layouts *layouts, const struct event_parameters *event, struct span tail);
void layouts_add_cubin(struct layouts *layouts, const struct event_cubin *event,
                       const char *triton_cache);

/* The layout of a FACT_ARGUMENTS. NULL if `arguments` is NULL, or does not fit a known layout. */
const struct layout *layouts_find(const struct layouts *layouts, const struct fact *arguments);

#endif

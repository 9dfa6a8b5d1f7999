/* For the hooks elsewhere whose calls add a node to a graph. */
#ifndef CUSCRIBE_SHIM_HOOKS_GRAPH_NODES_H
#define CUSCRIBE_SHIM_HOOKS_GRAPH_NODES_H

#include "call.h"

/* Passes `call` to `forward`, with each node in its argument `list` replaced by the last node of
 * the bracket around it. Argument `count_at` is the length of the list. */
CUresult forward_behind_brackets(const struct hooked_call *call, handler *forward, size_t list,
                                 size_t count_at);

#endif

#include "graphs.h"

#include <stdlib.h>

#include "context_life.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table graphs;

struct graph *graph_of(CUgraphExec exec)
{
    pthread_mutex_lock(&lock);
    struct graph *graph = table_get(&graphs, (uintptr_t)exec);
    pthread_mutex_unlock(&lock);
    return graph;
}

void graph_discard(struct graph *graph)
{
    if (graph) {
        node_list_free(&graph->nodes);
        table_free(&graph->first_of, NULL);
    }
    free(graph);
}

struct graph *graphs_remove(CUgraphExec exec)
{
    pthread_mutex_lock(&lock);
    struct graph *graph = table_remove(&graphs, (uintptr_t)exec);
    pthread_mutex_unlock(&lock);
    return graph;
}

void graphs_add(CUgraphExec exec, struct graph *graph)
{
    graph_discard(graphs_remove(exec)); /* One with this handle went with its context. */
    pthread_mutex_lock(&lock);
    if (graph && !table_put(&graphs, (uintptr_t)exec, graph))
        graph_discard(graph);
    pthread_mutex_unlock(&lock);
}

struct context *graph_hold_context(const struct graph *graph)
{
    if (graph && context_hold(graph->context))
        return graph->context;
    struct context *context = context_hold_current();
    return context ? context : contexts_hold_next(NULL, WITHOUT_GREEN);
}

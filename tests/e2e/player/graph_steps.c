/* Steps on one graph and its executable form. Nodes are numbered from 0 as they are added. */
#include "player.h"

static CUgraph graph;
static CUgraphExec exec;
static CUgraphNode nodes[16];
static size_t node_count;

static void forget_graph(void)
{
    if (graph)
        CU(cuGraphDestroy, graph);
    graph = NULL;
    node_count = 0;
}

STEP(graph)
{
    forget_graph();
    CU(cuGraphCreate, &graph, 0);
}

STEP(capture)
{
    forget_graph();
    CU(cuStreamBeginCapture_v2, current_stream, 0);
}

STEP(recapture)
{
    CU(cuStreamBeginRecaptureToGraph, current_stream, 0, graph, NULL, NULL);
}

STEP(end_capture)
{
    CU(cuStreamEndCapture, current_stream, &graph);
}

/* node AFTER KERNEL...: AFTER is a digit for each node that it depends on, or `-`. */
STEP(node)
{
    CUgraphNode after[4];
    size_t count = 0;
    for (const char *digit = words.at[0]; *digit >= '0'; digit++)
        after[count++] = nodes[*digit - '0'];
    struct launch launch;
    parse_launch(&launch, words.at + 1);
    CU(cuGraphAddKernelNode_v2, &nodes[node_count++], graph, after, count, &launch.node);
}

STEP(conditional_node)
{
    CU(standinAddConditionalNode, graph);
}

/* Makes the graph node 0 of a new one. */
STEP(nest)
{
    CUgraph outer;
    CU(cuGraphCreate, &outer, 0);
    CU(cuGraphAddChildGraphNode, &nodes[0], outer, NULL, 0, graph);
    forget_graph();
    graph = outer;
    node_count = 1;
}

STEP(instantiate)
{
    if (exec)
        CU(cuGraphExecDestroy, exec);
    if (is(words.at[0], "v2"))
        CU(cuGraphInstantiate_v2, &exec, graph, NULL, NULL, 0);
    else
        CU(cuGraphInstantiateWithFlags, &exec, graph, 0);
}

STEP(replay)
{
    CU(cuGraphLaunch, exec, current_stream);
}

STEP(update)
{
    CU(cuGraphExecUpdate_v2, exec, graph, (uint64_t[3]){0});
}

/* set_node NODE KERNEL... */
STEP(set_node)
{
    struct launch launch;
    parse_launch(&launch, words.at + 1);
    CU(cuGraphExecKernelNodeSetParams_v2, exec, nodes[number(words.at[0], 0)], &launch.node);
}

/* enable NODE 0|1 */
STEP(enable)
{
    CU(cuGraphNodeSetEnabled, exec, nodes[number(words.at[0], 0)], is(words.at[1], "1"));
}

STEP(count_nodes)
{
    size_t count = 0;
    CU(cuGraphGetNodes, graph, NULL, &count);
    fprintf(stderr, "nodes: %zu\n", count);
}

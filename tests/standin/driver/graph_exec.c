/* Instantiated graphs. Nodes run in order of creation, and keep their grid ids for good. */
#include "internal.h"

struct step {
    CUgraphNode node;
    struct work work;
    bool is_disabled;
    bool starts_branch;
};

struct CUgraphExec_st {
    struct step steps[MOST_NODES];
    size_t count;
};

// NOLINTNEXTLINE(misc-no-recursion): graphs nest.
static void flatten(CUgraphExec exec, CUgraph graph)
{
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        bool continues = node->after_count == 1 && node->after[0] + 1 == node;
        if (node->child)
            flatten(exec, node->child);
        else if (exec->count < MOST_NODES)
            exec->steps[exec->count++] =
                (struct step){node, node->work, false, node != graph->nodes && !continues};
        else
            abort();
    }
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    ENTER_CONTEXT(context);
    *exec = allocate(sizeof **exec);
    flatten(*exec, graph);
    for (struct step *step = (*exec)->steps; step < (*exec)->steps + (*exec)->count; step++) {
        CUcontext own = step->work.function ? step->work.function->module->context : context;
        if (step->starts_branch && has_quirk("branch-ids"))
            next_grid_id(own->device);
        step->work.grid_id = next_grid_id(own->device);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    free(exec);
    return CUDA_SUCCESS;
}

static void replace_work(struct step *step, struct work work)
{
    work.grid_id = step->work.grid_id;
    step->work = work;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph, void *result)
{
    struct CUgraphExec_st update = {.count = 0};
    flatten(&update, graph);
    if (update.count != exec->count)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < exec->count; i++)
        replace_work(&exec->steps[i], update.steps[i].work);
    return CUDA_SUCCESS;
}

static CUresult find_step(CUgraphExec exec, CUgraphNode node, struct step **step)
{
    for (*step = exec->steps; *step < exec->steps + exec->count; ++*step)
        if ((*step)->node == node)
            return CUDA_SUCCESS;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                           const struct kernel_node *parameters)
{
    ENTER_CONTEXT(context);
    struct step *step;
    struct work work;
    TRY(find_step(exec, node, &step));
    TRY(kernel_work(&work, context, parameters));
    replace_work(step, work);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned is_enabled)
{
    struct step *step;
    TRY(find_step(exec, node, &step));
    step->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    ENTER_STREAM(stream);
    for (const struct step *step = exec->steps; step < exec->steps + exec->count; step++)
        if (!step->is_disabled)
            enqueue(stream, step->work);
    return CUDA_SUCCESS;
}

FORWARD(cuGraphLaunch_ptsz, (CUgraphExec exec, CUstream stream),
        cuGraphLaunch(exec, per_thread(stream)))
FORWARD(cuGraphInstantiate_v2,
        (CUgraphExec * exec, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_size),
        cuGraphInstantiateWithFlags(exec, graph, 0))

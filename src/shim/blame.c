#include "blame.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/table.h"
#include "stacks/nvtx.h"
#include "stacks/stacks.h"

/* No hook sees a node die, so the table is emptied when it is this full. */
enum { MOST_CAPTURES = 1 << 20 };

/* The kernel guards against a handle that has since been given to a node made in another way. */
struct capture {
    uint64_t kernel;
    uint64_t stack;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table captures;

void blame_add_launch_facts(struct fact_builder *facts)
{
    uint64_t stack = stack_record(TREE_OF_LAUNCHES);
    if (stack)
        fact_add(facts, FACT_STACK, &stack, sizeof stack);
    char ranges[NVTX_NAMES_SIZE];
    size_t size = nvtx_open_ranges(ranges);
    if (size)
        fact_add(facts, FACT_RANGES, ranges, size);
}

/* It is the one node that the stream's next would depend on. NULL if the driver does not tell. */
static CUgraphNode newest_node(CUstream stream)
{
    int status = 0;
    const CUgraphNode *nodes = NULL;
    const void *edges;
    size_t count = 0;
    CUresult result =
        driver.cuStreamGetCaptureInfo_v3(stream, &status, NULL, NULL, &nodes, &edges, &count);
    if (result == CUDA_ERROR_NOT_FOUND)
        result = driver.cuStreamGetCaptureInfo_v2(stream, &status, NULL, NULL, &nodes, &count);
    return result == CUDA_SUCCESS && count == 1 ? *nodes : NULL;
}

void blame_capture(CUstream stream, uint64_t kernel)
{
    CUgraphNode node = newest_node(stream);
    if (!node)
        return;
    uint64_t stack = stack_record(TREE_OF_CAPTURES);
    pthread_mutex_lock(&lock);
    if (captures.count == MOST_CAPTURES)
        table_free(&captures, free);
    struct capture *capture = table_ensure(&captures, (uintptr_t)node, sizeof *capture);
    if (capture)
        *capture = (struct capture){kernel, stack};
    pthread_mutex_unlock(&lock);
}

void blame_add_capture_facts(struct fact_builder *facts, CUgraphNode node, uint64_t kernel)
{
    pthread_mutex_lock(&lock);
    const struct capture *capture = table_get(&captures, (uintptr_t)node);
    if (capture && capture->kernel == kernel && capture->stack)
        fact_add(facts, FACT_STACK, &capture->stack, sizeof capture->stack);
    pthread_mutex_unlock(&lock);
}

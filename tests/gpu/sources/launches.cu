// Ways to launch. Built in every variant, since each lays out device functions differently.
#include <pthread.h>

#include "say.cuh"

enum { HOST_THREADS = 8, ROUNDS = 50, BLOCKS = 2, THREADS = 4 };

// The host cannot know which launch wins a race, so these print a ticket in place of a number.
__global__ void ping(int ticket)
{
    SAY(ticket, 0);
}

__global__ void pong(int ticket)
{
    SAY(ticket, 0);
}

// Each host thread has a grid size of its own. Half of them use the default stream.
static void *launch_rounds(void *argument)
{
    int index = (int)(size_t)argument;
    cudaStream_t stream = 0;
    if (index % 2)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int round = 1; round <= ROUNDS; round++) {
        ping<<<index + 1, THREADS, 0, stream>>>(index * ROUNDS + round);
        pong<<<index + 1, THREADS, 0, stream>>>(index * ROUNDS + round);
    }
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(stream));
    return NULL;
}

static void in_threads(void *(*body)(void *))
{
    pthread_t launchers[HOST_THREADS];
    for (size_t i = 0; i < HOST_THREADS; i++)
        CHECK(pthread_create(&launchers[i], NULL, body, (void *)i));
    for (pthread_t launcher : launchers)
        CHECK(pthread_join(launcher, NULL));
}

static void threads(char **)
{
    in_threads(launch_rounds);
}

// Nearly every launch call overlaps others, so only its stream can tell which grid id it got.
static void *launch_many(void *argument)
{
    const int launches = 1000;
    int index = (int)(size_t)argument;
    cudaStream_t stream = new_stream();
    for (int launch = 1; launch <= launches; launch++)
        ping<<<index + 1, 1, 0, stream>>>(index * launches + launch);
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(stream));
    return NULL;
}

static void crowd(char **)
{
    in_threads(launch_many);
}

__global__ void locate()
{
    printf("line %d\n", __LINE__);
    printf("line %d\n", __LINE__);
}

static void source(char **)
{
    locate<<<1, 2>>>();
    finish();
}

// A replayed node cannot be told its launch number, so it counts its threads' arrivals.
#define COUNTING_KERNEL(name)                                     \
    __global__ void name()                                        \
    {                                                             \
        static unsigned arrivals;                                 \
        SAY(atomicAdd(&arrivals, 1) / (BLOCKS * THREADS) + 1, 0); \
    }

COUNTING_KERNEL(root)
COUNTING_KERNEL(left)
COUNTING_KERNEL(right)
COUNTING_KERNEL(leaf)

static void follow(cudaStream_t follower, cudaStream_t leader)
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, leader));
    CHECK(cudaStreamWaitEvent(follower, event));
}

// Fails if anything added a node.
static cudaGraphExec_t instantiate(cudaGraph_t graph, size_t nodes)
{
    cudaGraphExec_t exec;
    size_t count;
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphGetNodes(graph, NULL, &count));
    CHECK(count != nodes);
    return exec;
}

// Three replays, with plain launches of the same kernels between them and no sync.
static void replay(cudaGraphExec_t exec)
{
    cudaStream_t stream = new_stream(cudaStreamDefault);
    for (int i = 0; i < 3; i++) {
        CHECK(cudaGraphLaunch(exec, stream));
        left<<<BLOCKS, THREADS, 0, stream>>>();
        right<<<BLOCKS, THREADS, 0, stream>>>();
    }
    finish();
}

// The kernels' first use is inside the capture, so lazy loading happens there too.
static void captured(char **)
{
    cudaStream_t trunk = new_stream(cudaStreamDefault), branch = new_stream(cudaStreamDefault);
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    root<<<BLOCKS, THREADS, 0, trunk>>>();
    follow(branch, trunk);
    left<<<BLOCKS, THREADS, 0, trunk>>>();
    right<<<BLOCKS, THREADS, 0, branch>>>();
    follow(trunk, branch);
    leaf<<<BLOCKS, THREADS, 0, trunk>>>();
    CHECK(cudaStreamEndCapture(trunk, &graph));
    replay(instantiate(graph, 4));
}

static cudaGraph_t new_graph()
{
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    return graph;
}

static cudaKernelNodeParams node_of(void (*kernel)())
{
    cudaKernelNodeParams params = {};
    params.func = (void *)kernel;
    params.gridDim = BLOCKS;
    params.blockDim = THREADS;
    return params;
}

static cudaGraphNode_t add(cudaGraph_t graph, void (*kernel)(), cudaGraphNode_t after = NULL)
{
    cudaKernelNodeParams params = node_of(kernel);
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, after ? &after : NULL, after ? 1 : 0, &params));
    return node;
}

// The nodes are made in another order than they run in, and one kernel is there twice.
static void built(char **)
{
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t last = add(graph, leaf);
    cudaGraphNode_t first = add(graph, root);
    cudaGraphNode_t middle = add(graph, left, add(graph, left, first));
    add(graph, right, first);
    CHECK(cudaGraphAddDependencies(graph, &middle, &last, NULL, 1));
    replay(instantiate(graph, 5));
}

static void nested(char **)
{
    cudaGraph_t inner = new_graph(), outer = new_graph();
    add(inner, left);
    add(inner, right);
    cudaGraphNode_t first = add(outer, root), child;
    CHECK(cudaGraphAddChildGraphNode(&child, outer, &first, 1, inner));
    add(outer, leaf, child);
    replay(instantiate(outer, 3));
}

// The second node runs `left`, then `right`, then `leaf`, and then is switched off.
static void updated(char **)
{
    cudaGraph_t graph = new_graph(), successor = new_graph();
    cudaGraphNode_t node = add(graph, left, add(graph, root));
    cudaGraphExec_t exec = instantiate(graph, 2);
    replay(exec);

    cudaKernelNodeParams params = node_of(right);
    CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &params));
    replay(exec);

    cudaGraphExecUpdateResultInfo result;
    add(successor, leaf, add(successor, root));
    CHECK(cudaGraphExecUpdate(exec, successor, &result));
    replay(exec);

    CHECK(cudaGraphNodeSetEnabled(exec, node, 0));
    replay(exec);
}

// Only the chosen launches print, as when a kernel prints on finding a NaN.
__global__ void seldom(int place, int nodes, bool prints)
{
    static unsigned arrivals[8];
    int replay = atomicAdd(&arrivals[place], 1) / (BLOCKS * THREADS);
    if (prints)
        SAY(replay * nodes + place + 1, 0);
}

// One kernel six times over with memsets between, as a framework's layers are. Forked, every node
// prints; in a line, only the fourth does.
static void layers(char **arguments)
{
    bool is_forked = !strcmp(arguments[0], "forked");
    cudaStream_t streams[] = {new_stream(cudaStreamDefault), new_stream(cudaStreamDefault)};
    cudaGraph_t graph;
    void *scratch;
    CHECK(cudaMalloc(&scratch, 4096));
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(scratch, 0, 1001, streams[0]));
    follow(streams[1], streams[0]);
    for (int place = 0; place < 6; place++) {
        cudaStream_t stream = streams[is_forked ? place % 2 : 0];
        seldom<<<BLOCKS, THREADS, 0, stream>>>(place, 6, is_forked || place == 3);
        CHECK(cudaMemsetAsync(scratch, 0, 1001, stream));
    }
    follow(streams[0], streams[1]);
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    cudaGraphExec_t exec = instantiate(graph, 13);
    for (int i = 0; i < 3; i++)
        CHECK(cudaGraphLaunch(exec, streams[i % 2]));
    CHECK(cudaGraphExecDestroy(exec));
    finish();
}

__global__ void count_down(cudaGraphConditionalHandle handle)
{
    static int rounds;
    cudaGraphSetConditional(handle, ++rounds < 3);
}

// A loop on the device runs `left` three times.
static void conditional(char **)
{
    cudaGraph_t graph = new_graph();
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaGraphNode_t node;
    CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    CHECK(cudaGraphAddNode(&node, graph, NULL, NULL, 0, &loop));

    cudaStream_t stream = new_stream(cudaStreamDefault);
    CHECK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], NULL, NULL, 0,
                                        cudaStreamCaptureModeGlobal));
    left<<<BLOCKS, THREADS, 0, stream>>>();
    count_down<<<1, 1, 0, stream>>>(loop.conditional.handle);
    CHECK(cudaStreamEndCapture(stream, NULL));
    CHECK(cudaGraphLaunch(instantiate(graph, 1), stream));
    finish();
}

// Overlaps with the next launch of itself, where that one asks for it.
__global__ void overlap(int launch)
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    SAY(launch, 0);
    cudaGridDependencySynchronize();
    SAY(launch, 1);
#endif
}

static void launch_with(cudaLaunchAttribute attribute)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = 4;
    config.blockDim = THREADS;
    config.stream = new_stream(cudaStreamDefault);
    config.attrs = &attribute;
    config.numAttrs = 1;
    for (int launch = 1; launch <= 5; launch++)
        CHECK(cudaLaunchKernelEx(&config, overlap, launch));
    finish();
}

static void cluster(char **)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {2, 1, 1};
    launch_with(attribute);
}

static void dependent(char **)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    launch_with(attribute);
}

static void cooperative(char **)
{
    for (int launch = 1; launch <= 3; launch++) {
        void *arguments[] = {&launch};
        CHECK(cudaLaunchCooperativeKernel((void *)ping, BLOCKS, THREADS, arguments));
    }
    finish();
}

int main(int, char **argv)
{
    return run_scenario(argv, {{"threads", threads},
                               {"crowd", crowd},
                               {"source", source},
                               {"captured", captured},
                               {"built", built},
                               {"nested", nested},
                               {"updated", updated},
                               {"layers", layers},
                               {"conditional", conditional},
                               {"cluster", cluster},
                               {"dependent", dependent},
                               {"cooperative", cooperative}});
}

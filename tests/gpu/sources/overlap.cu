// Kernels that must run at the same time. The host's lines tell whether they did.
#include <unistd.h>

#include <vector>

#include "say.cuh"

// More than two checkpoints' worth of launches in each stream.
constexpr int ROUNDS = 70;
constexpr unsigned TIMEOUT_MILLISECONDS = 2000;

static int *device_integers(size_t count)
{
    int *integers;
    CHECK(cudaMalloc(&integers, count * sizeof(int)));
    CHECK(cudaMemset(integers, 0, count * sizeof(int)));
    finish();
    return integers;
}

static std::vector<cudaStream_t> new_streams(int count)
{
    std::vector<cudaStream_t> streams;
    while (count--)
        streams.push_back(new_stream());
    return streams;
}

template <typename Launch> static cudaGraphExec_t graph_of(cudaStream_t stream, Launch launch)
{
    cudaGraph_t graph;
    cudaGraphExec_t replayable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replayable, graph, 0));
    CHECK(cudaGraphUpload(replayable, stream));
    return replayable;
}

__global__ void idle()
{
}

// `arrivals` counts on through the rounds, so that a graph can replay the same arguments.
template <bool PRINTS> __global__ void meet(int *arrivals, int count, int *has_given_up)
{
    int goal = (atomicAdd(arrivals, 1) / count + 1) * count;
    if (PRINTS)
        printf("waiting for %d\n", goal);
    unsigned long long deadline = nanoseconds() + TIMEOUT_MILLISECONDS * 1000000ULL;
    while (*(volatile int *)arrivals < goal) {
        if (nanoseconds() > deadline) {
            *has_given_up = 1;
            return;
        }
    }
}

// meet COUNT silent|printing|destroyed|replayed nothing|copies|graphs
// A kernel in each stream waits for all the others. What follows them is queued only after the
// last, since streams share hardware queues and it would hold up that one on stock too.
static void meeting(char **arguments)
{
    int count = number(arguments[0]), *arrivals = device_integers(1);
    int *has_given_up = mapped_integers(1), *pooled;
    const char *how = arguments[1], *behind = arguments[2];
    auto kernel = same(how, "printing") ? meet<true> : meet<false>;
    std::vector<cudaStream_t> streams = new_streams(count);
    std::vector<cudaGraphExec_t> graphs, followers;
    auto launch = [&](cudaStream_t stream) {
        kernel<<<1, 1, 0, stream>>>(arrivals, count, has_given_up);
    };
    for (cudaStream_t stream : streams) {
        if (same(how, "replayed"))
            graphs.push_back(graph_of(stream, [&] { launch(stream); }));
        if (same(behind, "graphs"))
            followers.push_back(graph_of(stream, [&] { idle<<<1, 1, 0, stream>>>(); }));
    }
    // A pool's memory can go before a copy runs, so cuscribe follows such a copy like a launch.
    CHECK(cudaMallocAsync(&pooled, 2 * count * sizeof(int), 0));
    finish();

    int met = 0;
    for (; met < ROUNDS; met++) {
        for (int i = 0; i < count; i++) {
            if (graphs.empty())
                launch(streams[i]);
            else
                CHECK(cudaGraphLaunch(graphs[i], streams[i]));
            if (same(how, "destroyed"))
                CHECK(cudaStreamDestroy(streams[i]));
        }
        for (int i = 0; i < count; i++) {
            if (same(behind, "copies"))
                CHECK(cudaMemcpyAsync(pooled + i, pooled + count + i, sizeof(int),
                                      cudaMemcpyDeviceToDevice, streams[i]));
            if (same(behind, "graphs"))
                CHECK(cudaGraphLaunch(followers[i], streams[i]));
        }
        finish();
        if (*has_given_up)
            break;
        if (same(how, "destroyed"))
            streams = new_streams(count);
    }
    printf("host: met in %d of %d rounds\n", met, ROUNDS);
}

__global__ void stay(volatile int *is_running, const int *may_leave)
{
    *is_running = 1;
    __threadfence_system();
    wait_for(may_leave, 5 * TIMEOUT_MILLISECONDS);
}

static int count_set(const volatile int *flags, int count)
{
    int set = 0;
    for (int i = 0; i < count; i++)
        set += flags[i];
    return set;
}

// independent COUNT: no kernel leaves before the host has counted those that run.
static void independent(char **arguments)
{
    int count = number(arguments[0]), running = count;
    std::vector<cudaStream_t> streams = new_streams(count);
    int *flags = mapped_integers(count + 1), *may_leave = flags + count;
    for (int round = 0; round < ROUNDS && running == count; round++) {
        memset(flags, 0, (count + 1) * sizeof(int));
        for (int i = 0; i < count; i++)
            stay<<<1, 1, 0, streams[i]>>>(flags + i, may_leave);
        for (unsigned waited = 0; waited < TIMEOUT_MILLISECONDS; waited++) {
            if ((running = count_set(flags, count)) == count)
                break;
            usleep(1000);
        }
        *(volatile int *)may_leave = 1;
        finish();
    }
    printf("host: %d ran at once\n", running);
}

struct Race {
    volatile long offset;
    volatile int is_read, has_given_up;
};

constexpr long GOOD_OFFSET = 0, STALE_OFFSET = 1, WILD_OFFSET = 1L << 38;

__global__ void poison(Race *race, long offset)
{
    race->offset = offset;
    race->is_read = 0;
}

// It loses the race whenever the two overlap at all.
__global__ void produce(Race *race)
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    if (!race->has_given_up && !wait_for(&race->is_read, TIMEOUT_MILLISECONDS))
        race->has_given_up = 1;
    race->offset = GOOD_OFFSET;
}

template <bool PRINTS> __global__ void consume(Race *race, const int *data, int *stale_reads)
{
    long early = race->offset; // The race: this belongs after the wait.
    __threadfence();
    race->is_read = 1;
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    if (PRINTS && early == STALE_OFFSET)
        printf("stale offset\n");
    *stale_reads += data[early] + (early != GOOD_OFFSET);
}

// dependent silent|printing: harmless stale reads, and then one that faults.
static void dependent(char **arguments)
{
    auto consumer = same(arguments[0], "printing") ? consume<true> : consume<false>;
    Race *race = (Race *)device_integers(sizeof(Race) / sizeof(int));
    int *data = device_integers(2), *stale_reads = mapped_integers(1);
    cudaLaunchAttribute overlaps = {cudaLaunchAttributeProgrammaticStreamSerialization};
    overlaps.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 1, 0, new_stream(), &overlaps, 1};
    auto queue_round = [&](long offset) {
        poison<<<1, 1, 0, config.stream>>>(race, offset);
        produce<<<1, 1, 0, config.stream>>>(race);
        CHECK(cudaLaunchKernelEx(&config, consumer, race, data, stale_reads));
    };
    consumer<<<1, 1>>>(race, data, stale_reads); // A first launch can wait for an idle GPU.
    finish();
    for (int round = 0; round < ROUNDS; round++)
        queue_round(STALE_OFFSET);
    finish();
    printf("host: stale in %d of %d rounds\n", *stale_reads, ROUNDS);
    queue_round(WILD_OFFSET);
    printf("host: error %d\n", cudaDeviceSynchronize());
}

int main(int, char **argv)
{
    return run_scenario(
        argv, {{"meet", meeting}, {"independent", independent}, {"dependent", dependent}});
}

#include "probe.h"

#include <stdlib.h>

#include "protocol/timing.h"

/* The driver's count of grid ids lies in its struct for the device, to which one of the context's
 * first CONTEXT_WORDS words points. */
enum { CONTEXT_WORDS = 16, SEARCHED_WORDS = 8192, MOST_CANDIDATES = 1024 };

/* A stream's handle points to the driver's struct for the stream. One of that struct's first
 * STREAM_WORDS words points to a block that holds the stream's last grid id. */
enum { STREAM_WORDS = 256, BLOCK_WORDS = 64 };

/* A kernel's address is among the first FUNCTION_WORDS words of its CUfunction. */
enum { FUNCTION_WORDS = 32 };

/* Other threads may take up to MOST_CONCURRENT_IDS grid ids during one step of the survey. */
enum { MOST_CONCURRENT_IDS = 4096, CODE_ALIGNMENT = 128 };

/* The survey's steps, each of which takes one grid id. */
enum step { FIRST_PROBE, TWIN_PROBE, INSTANTIATION, LAST_PROBE, STEPS };

/* A word that may be the count of grid ids, and what it held before each step and after the
 * last. */
struct count_candidate {
    uint64_t *word;
    uint64_t values[STEPS + 1];
};

struct survey_state {
    uint64_t *starts[CONTEXT_WORDS];
    uint64_t words[CONTEXT_WORDS + 1][SEARCHED_WORDS];
    uint64_t *stream_links[STREAM_WORDS];
    uint64_t stream_blocks[STEPS][STREAM_WORDS][BLOCK_WORDS];
    struct count_candidate candidates[MOST_CANDIDATES];
    size_t count;
};

static bool launch_probe(const struct prober *prober, enum step step)
{
    CUdeviceptr area = prober->results_address + step * sizeof(struct probe);
    return driver.cuLaunchKernel(prober->kernels[step == TWIN_PROBE], 1, 1, 1, 1, 1, 1, 0,
                                 prober->stream, (void *[]){&area}, NULL) == CUDA_SUCCESS;
}

uint64_t probe_grid_id(const struct prober *prober)
{
    bool has_run = driver_await_stream(prober->stream, PROBE_TIMEOUT) &&
                   launch_probe(prober, FIRST_PROBE) &&
                   driver_await_stream(prober->stream, PROBE_TIMEOUT);
    return has_run ? prober->results[FIRST_PROBE].grid_id : 0;
}

static bool has_risen(uint64_t before, uint64_t after)
{
    return after - before - 1 < MOST_CONCURRENT_IDS;
}

static void find_candidates(struct survey_state *survey)
{
    uint64_t *now = survey->words[CONTEXT_WORDS];
    for (size_t i = 0; i < CONTEXT_WORDS; i++) {
        driver_peek(now, survey->starts[i], sizeof survey->words[i]);
        for (size_t at = 0; at < SEARCHED_WORDS && survey->count < MOST_CANDIDATES; at++)
            if (has_risen(survey->words[i][at], now[at]))
                survey->candidates[survey->count++] = (struct count_candidate){
                    survey->starts[i] + at, {survey->words[i][at], now[at]}};
    }
}

static void keep_risen(struct survey_state *survey, enum step step)
{
    size_t kept = 0;
    for (struct count_candidate *each = survey->candidates;
         each < survey->candidates + survey->count; each++) {
        driver_peek(&each->values[step + 1], each->word, sizeof *each->word);
        if (has_risen(each->values[step], each->values[step + 1]))
            survey->candidates[kept++] = *each;
    }
    survey->count = kept;
}

/* An instantiation takes a grid id and launches nothing, which rules out the words that merely
 * count launches. */
static void instantiate_a_graph(const struct prober *prober)
{
    CUdeviceptr area = 0;
    struct kernel_node parameters = {.function = prober->kernels[0],
                                     .grid = {1, 1, 1},
                                     .block = {1, 1, 1},
                                     .parameters = (void *[]){&area}};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    if (driver.cuGraphCreate(&graph, 0) != CUDA_SUCCESS)
        return;
    if (driver.cuGraphAddKernelNode(&node, graph, NULL, 0, &parameters) == CUDA_SUCCESS &&
        driver.cuGraphInstantiateWithFlags(&exec, graph, 0) == CUDA_SUCCESS)
        driver.cuGraphExecDestroy(exec);
    driver.cuGraphDestroy(graph);
}

/* Finds the word of the constant bank that changes with the kernel and not with the launch: the
 * kernel's address. A wrong choice is harmless, as the recorder believes only a value that equals a
 * kernel's address. */
static uint32_t find_entry_distance(const struct probe *first, const struct probe *twin,
                                    const struct probe *again)
{
    for (uint32_t word = 0; word < PROBE_BANK_WORDS; word++)
        if (first->bank[word] == again->bank[word] && first->bank[word] != twin->bank[word] &&
            (first->bank[word] | twin->bank[word]) % CODE_ALIGNMENT == 0)
            return 8 * (word + 1);
    return 0;
}

/* Finds the word of a CUfunction that has the kernel's address, which the probes read at
 * `entry_distance`. */
static size_t find_entry_word(const struct prober *prober, uint32_t entry_distance)
{
    uint64_t first[FUNCTION_WORDS], twin[FUNCTION_WORDS];
    driver_peek(first, prober->kernels[0], sizeof first);
    driver_peek(twin, prober->kernels[1], sizeof twin);
    size_t bank_word = entry_distance / 8 - 1;
    for (size_t i = 0; entry_distance && i < FUNCTION_WORDS; i++) {
        size_t word = (USUAL_ENTRY_WORD + i) % FUNCTION_WORDS;
        if (first[word] && first[word] == prober->results[FIRST_PROBE].bank[bank_word] &&
            twin[word] == prober->results[TWIN_PROBE].bank[bank_word])
            return word;
    }
    return USUAL_ENTRY_WORD;
}

static void read_stream(const struct prober *prober, struct survey_state *survey, enum step step)
{
    void *stream;
    driver_peek(&stream, prober->stream, sizeof stream);
    driver_peek(survey->stream_links, stream, sizeof survey->stream_links);
    for (size_t link = 0; link < STREAM_WORDS; link++)
        if (survey->stream_links[link])
            driver_peek(survey->stream_blocks[step][link], survey->stream_links[link],
                        sizeof survey->stream_blocks[step][link]);
}

/* The driver gives out a grid id within the launch call, so take_steps() never waits for the
 * GPU. */
static bool take_steps(const struct prober *prober, CUcontext context, struct survey_state *survey)
{
    driver_peek(survey->starts, context, sizeof survey->starts);
    for (size_t i = 0; i < CONTEXT_WORDS; i++)
        driver_peek(survey->words[i], survey->starts[i], sizeof survey->words[i]);
    for (enum step step = 0; step < STEPS; step++) {
        if (step == INSTANTIATION)
            instantiate_a_graph(prober);
        else if (!launch_probe(prober, step))
            return false;
        if (step == FIRST_PROBE)
            find_candidates(survey);
        else
            keep_risen(survey, step);
        read_stream(prober, survey, step);
    }
    return true;
}

/* Whether `candidate` is the count of grid ids: each probe's own id must lie in the rise of its
 * step. If the probes have not run, the word must have risen by exactly one at each step, and the
 * recorder goes on checking it against the records. */
static bool is_the_count(const struct prober *prober, const struct count_candidate *candidate,
                         bool have_run)
{
    for (enum step step = 0; step < STEPS; step++) {
        const uint64_t *values = candidate->values + step;
        if (have_run ? step != INSTANTIATION &&
                           prober->results[step].grid_id - values[0] - 1 >= values[1] - values[0]
                     : values[1] != values[0] + 1)
            return false;
    }
    return true;
}

/* Whether `word` of the stream's block `link` took each launch's grid id, and not the graph's. */
static bool follows_launches(const struct survey_state *survey, const struct count_candidate *count,
                             size_t link, size_t word)
{
    for (enum step step = 0; step < STEPS; step++) {
        enum step launch = step == INSTANTIATION ? TWIN_PROBE : step;
        uint64_t value = survey->stream_blocks[step][link][word];
        if (value <= count->values[launch] || value > count->values[launch + 1] ||
            value != survey->stream_blocks[launch][link][word])
            return false;
    }
    return true;
}

/* A block that the allocator happened to put just ahead of the right one also leads to the id, but
 * not in other streams. So find_stream_path() takes the link that points nearest to the id. */
static struct stream_path find_stream_path(const struct survey_state *survey,
                                           const struct count_candidate *count)
{
    for (size_t word = 0; word < BLOCK_WORDS; word++)
        for (size_t link = 0; link < STREAM_WORDS; link++)
            if (follows_launches(survey, count, link, word))
                return (struct stream_path){link, word, survey->stream_links[link]};
    return (struct stream_path){0};
}

struct probe_findings probe_survey(const struct prober *prober, CUcontext context)
{
    /* The driver starts the GPU's clock from UTC, which must do if no probe runs in time. */
    struct probe_findings found = {.clock_offset = clock_read(CLOCK_REALTIME) - clock_now()};
    const struct probe *results = prober->results;
    struct survey_state *survey = calloc(1, sizeof *survey);
    bool is_queued = survey && take_steps(prober, context, survey);
    bool have_run = is_queued && driver_await_stream(prober->stream, PROBE_TIMEOUT);
    if (have_run) {
        found.clock_offset = results[LAST_PROBE].time - clock_now();
        found.entry_distance =
            find_entry_distance(&results[FIRST_PROBE], &results[TWIN_PROBE], &results[LAST_PROBE]);
    }
    found.entry_word = find_entry_word(prober, found.entry_distance);
    for (size_t i = 0; is_queued && i < survey->count && !found.grid_count; i++)
        if (is_the_count(prober, &survey->candidates[i], have_run)) {
            found.grid_count = survey->candidates[i].word;
            found.stream_path = find_stream_path(survey, &survey->candidates[i]);
        }
    free(survey);
    return found;
}

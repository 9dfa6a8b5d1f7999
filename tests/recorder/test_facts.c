/* Lists of facts, and their way through the ledger, which must carry kinds that it has never seen.
 */
#include "recorder/ledger/ledger.h"
#include "unit.h"

enum { CONTEXT = 1, GRAPH = 2, STREAM = 0x1000, KERNEL = 7, NEW_KIND = 1000, NODES = 20000 };

static struct ledger ledger;
static struct context *context;

static void open_ledger(void)
{
    kernels_learn(&ledger.kernels, KERNEL, "kernel");
    context = ledger_open_context(&ledger, &(struct event_context){.context = CONTEXT});
}

static void close_ledger(void)
{
    struct submission_list ended = SUBMISSION_LIST(ended);
    ledger_abandon(&ledger, context, false, &ended);
    ledger_close_context(&ledger, context, false);
    kernels_free(&ledger.kernels);
    ledger = (struct ledger){0};
}

/* A stack whose id is `size`, after a fact of that size. Each call overwrites the last result. */
static struct facts sample(uint64_t size)
{
    static struct fact_builder builder;
    builder.size = 0;
    memset(fact_reserve(&builder, (enum fact_kind)NEW_KIND, size), (char)size, size);
    fact_add(&builder, FACT_STACK, &size, sizeof size);
    return facts_built(&builder);
}

static bool is_sample(struct facts facts, uint64_t size)
{
    const struct fact *stack = facts_find(facts, FACT_STACK);
    struct facts expected = sample(size);
    return stack && *stack->value == size && !facts_find(facts, FACT_RANGES) &&
           facts.size == expected.size && memcmp(facts.bytes, expected.bytes, facts.size) == 0;
}

static void describe_graph(size_t count, size_t cut_bytes)
{
    struct buffer tail = {0};
    for (size_t i = 0; i < count; i++) {
        struct facts facts = sample(i % 300);
        buffer_append(&tail, &(struct event_node){{.kernel = KERNEL}, facts.size},
                      sizeof(struct event_node));
        buffer_append(&tail, facts.bytes, facts.size);
    }
    ledger_describe_graph(&ledger, &(struct event_graph){.context = CONTEXT, .graph = GRAPH},
                          (struct span){tail.data, tail.size - cut_bytes});
    buffer_free(&tail);
}

static struct submission *submit(uint32_t graph, struct facts facts)
{
    struct event_launch event = {CONTEXT, graph, STREAM, .shape.kernel = graph ? 0 : KERNEL};
    return ledger_submit(&ledger, &event, 1, facts);
}

START_TEST(a_fact_that_does_not_fit_leaves_the_list_whole)
{
    struct fact_builder builder = {0};
    const size_t most = MOST_FACT_BYTES - sizeof(struct fact);
    ck_assert(!fact_reserve(&builder, FACT_RANGES, SIZE_MAX));
    ck_assert(!fact_reserve(&builder, FACT_RANGES, most + 1));
    ck_assert(fact_reserve(&builder, FACT_RANGES, most));
    ck_assert(!fact_reserve(&builder, FACT_STACK, 0));
    ck_assert_uint_eq(facts_find(facts_built(&builder), FACT_RANGES)->size, most);
}

START_TEST(equal_facts_have_equal_bytes)
{
    struct fact_builder clean = {0}, dirty;
    memset(&dirty, 0xff, sizeof dirty);
    dirty.size = 0;
    fact_add(&clean, FACT_RANGES, "ab", 3);
    fact_add(&dirty, FACT_RANGES, "ab", 3);
    ck_assert_uint_eq(dirty.size, 16);
    ck_assert_mem_eq(clean.bytes, dirty.bytes, dirty.size);
}

START_TEST(a_list_that_is_cut_ends_early)
{
    struct facts facts = sample(5);
    while (facts.size--)
        ck_assert(!facts_find(facts, FACT_STACK));
}

START_TEST(a_launch_has_facts_of_any_size)
{
    open_ledger();
    for (uint64_t size = 0; size <= MOST_FACT_BYTES - 3 * sizeof(struct fact); size++) {
        const struct submission *submission = submit(0, sample(size));
        sample(0);
        ck_assert(!submission->nodes && is_sample(submission->facts, size));
    }
    close_ledger();
}

START_TEST(a_held_replay_keeps_its_facts_and_those_of_its_nodes)
{
    open_ledger();
    describe_graph(NODES, 0);
    struct submission *replay = submission_hold(submit(GRAPH, sample(33)));
    describe_graph(1, 0);
    close_ledger();
    ck_assert(is_sample(replay->facts, 33));
    ck_assert_uint_eq(submission_size(replay), NODES);
    for (size_t i = 0; i < NODES; i++)
        if (!is_sample(submission_peek(replay, i).node_facts, i % 300))
            ck_abort_msg("node %zu has the wrong facts", i);
    submission_release(replay);
}

START_TEST(a_graph_that_is_cut_is_a_missed_event)
{
    open_ledger();
    describe_graph(3, (size_t)_i);
    ck_assert(ledger.is_untracked && !submit(GRAPH, sample(0)));
    close_ledger();
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fact_that_does_not_fit_leaves_the_list_whole);
    tcase_add_test(tests, equal_facts_have_equal_bytes);
    tcase_add_test(tests, a_list_that_is_cut_ends_early);
    tcase_add_test(tests, a_launch_has_facts_of_any_size);
    tcase_add_test(tests, a_held_replay_keeps_its_facts_and_those_of_its_nodes);
    tcase_add_loop_test(tests, a_graph_that_is_cut_is_a_missed_event, 1, 80);
}

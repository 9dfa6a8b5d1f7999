/* Seeded runs of a model GPU, against which the ledger's every conclusion is checked. */
#include <stdio.h>
#include <stdlib.h>

#include "recorder/ledger/suspects.h"
#include "unit.h"

enum { CONTEXT = 1, STREAMS = 4, KERNELS = 3, STEPS = 4000, SEEDS = 40 };
enum { SILENT = 1, WANTED = 2, UNWANTED = 3 }; /* Kernel ids. */

/* What a stream of the model holds: a launch, or with a ticket a checkpoint. */
struct work {
    uint64_t event;
    uint64_t kernel;
    uint64_t number;
    uint64_t grid_id;
    uint64_t checkpoint;
};

static struct model {
    unsigned seed;
    struct ledger ledger;
    struct context *context;
    uint64_t slots[CHECKPOINT_SLOTS];
    struct work queues[STREAMS][2 * STEPS];
    size_t queued[STREAMS];
    size_t done[STREAMS];
    size_t launched[STREAMS];
    bool has_run[4 * STEPS]; /* By event. */
    uint64_t numbers[KERNELS + 1];
    uint64_t last_event, last_grid_id, last_checkpoint, calls, printers, retired;
} model;

static unsigned below(unsigned limit)
{
    return rand_r(&model.seed) % limit;
}

static uint64_t key_of(size_t stream)
{
    return 0x1000 * (stream + 1);
}

static void begin(unsigned seed)
{
    memset(&model, 0, sizeof model);
    model.seed = seed;
    model.ledger.kernels.globs = "wanted";
    kernels_learn(&model.ledger.kernels, SILENT, "silent");
    kernels_learn(&model.ledger.kernels, WANTED, "wanted");
    kernels_learn(&model.ledger.kernels, UNWANTED, "unwanted");
    model.context = ledger_open_context(&model.ledger, &(struct event_context){.context = CONTEXT});
    model.context->checkpoints = model.slots;
}

static void retire(struct submission_list *ended, bool must_have_run)
{
    for (struct submission *submission; (submission = list_first(ended)); model.retired++) {
        if (must_have_run && !model.has_run[submission->event])
            ck_abort_msg("event %zu was ended without proof", submission->event);
        list_remove(ended, submission);
        ledger_retire(model.context, submission);
    }
}

static void end(void)
{
    struct submission_list ended = SUBMISSION_LIST(ended);
    ledger_abandon(&model.ledger, model.context, true, &ended);
    retire(&ended, false);
    ledger_close_context(&model.ledger, model.context, false);
    kernels_free(&model.ledger.kernels);
}

static struct checkpoint queue_checkpoint(size_t stream)
{
    if (!model.launched[stream]++ || model.launched[stream] % LAUNCHES_PER_CHECKPOINT != 1)
        return (struct checkpoint){0};
    model.queues[stream][model.queued[stream]++] =
        (struct work){.checkpoint = ++model.last_checkpoint};
    return (struct checkpoint){model.last_checkpoint, model.last_event, .is_exact = true};
}

/* Unseen work, such as a memset, may take grid ids on either side of the launch's own. */
static void launch(size_t stream)
{
    uint64_t kernel = 1 + below(KERNELS);
    struct checkpoint checkpoint = queue_checkpoint(stream);
    struct work work = {++model.last_event, kernel, ++model.numbers[kernel], 0, 0};
    struct launch_shape shape = {kernel,
                                 .printing = kernel == SILENT ? PRINTS_NEVER : PRINTS_TO_RING};
    struct event_launch event = {CONTEXT,
                                 0,
                                 key_of(stream),
                                 1,
                                 model.last_grid_id,
                                 .is_accepted = kernel == SILENT,
                                 .checkpoint = checkpoint,
                                 .shape = shape};
    work.grid_id = model.last_grid_id += 1 + below(2);
    model.last_grid_id += below(2);
    ledger_submit(&model.ledger, &event, work.event, (struct facts){0});
    if (kernel != SILENT) {
        struct event_launched answer = {CONTEXT,
                                        0,
                                        key_of(stream),
                                        work.event,
                                        model.last_grid_id,
                                        .grid_id = below(2) ? work.grid_id : 0};
        ledger_accept(&model.ledger, &answer, ++model.last_event);
        model.printers++;
    }
    model.queues[stream][model.queued[stream]++] = work;
    struct submission_list ended = SUBMISSION_LIST(ended);
    ledger_pass_stream(model.context, key_of(stream), &ended);
    retire(&ended, true);
}

static void print(const struct work *work)
{
    struct grids *grids = &model.context->grids;
    struct kernel *kernel = kernels_find(&model.ledger.kernels, work->kernel);
    struct launch *launch = grids_known(grids, work->grid_id, kernel);
    launch = launch ? launch : grids_claim(grids, work->grid_id, kernel).launch;
    if (!launch || launch->kernel != kernel || launch->number != work->number)
        ck_abort_msg("grid %zu was not given to launch %zu", work->grid_id, work->number);
    unsigned arrived = below(50), dropped = below(3);
    model.calls += arrived + dropped;
    if (launch_is_wanted(launch))
        ledger_count_delivered(&model.ledger, launch, arrived, arrived);
    else
        ledger_count_filtered(&model.ledger, arrived);
    ledger_count_lost(&model.ledger, launch, dropped);
}

static void run(size_t stream, size_t count)
{
    for (; count && model.done[stream] < model.queued[stream]; count--) {
        const struct work *work = &model.queues[stream][model.done[stream]++];
        model.has_run[work->event] = true;
        if (work->checkpoint)
            model.slots[work->checkpoint % CHECKPOINT_SLOTS] = work->checkpoint;
        else if (work->kernel != SILENT)
            print(work);
    }
}

/* Other threads launch while this one waits. */
static void wait_for(size_t stream, enum sync_scope scope)
{
    struct event_sync sync = {CONTEXT, scope, .stream = key_of(stream),
                              .through = model.last_event};
    for (size_t each = 0; each < STREAMS; each++)
        if (each == stream || scope == SYNC_CONTEXT)
            run(each, SIZE_MAX);
    if (below(2))
        launch(stream);
    struct submission_list ended = SUBMISSION_LIST(ended);
    ledger_sync(&model.ledger, model.context, &sync, &ended);
    retire(&ended, true);
}

/* The launch that each stream is at must be a suspect, and none that has run may be called queued.
 */
static void check_suspects(void)
{
    struct submission_list ended = SUBMISSION_LIST(ended);
    ledger_pass_checkpoints(model.context, &ended);
    retire(&ended, true);
    struct suspect_set suspects = {0};
    suspects_list(&model.ledger, NULL, &suspects);
    struct submission **list = suspects.submissions.items;
    for (size_t stream = 0; stream < STREAMS; stream++) {
        const struct work *current = &model.queues[stream][model.done[stream]];
        bool is_named = model.done[stream] == model.queued[stream] || current->checkpoint;
        size_t open = 0;
        for (size_t i = 0; i < suspects.submissions.count; i++) {
            bool is_open = list[i]->state == SUBMISSION_OPEN;
            if (!is_open && model.has_run[list[i]->event])
                ck_abort_msg("event %zu has run, and is called queued", list[i]->event);
            open += is_open && list[i]->stream == key_of(stream);
            is_named |= is_open && list[i]->event == current->event;
        }
        ck_assert(is_named && open <= LAUNCHES_PER_CHECKPOINT);
    }
    vector_free(&suspects.submissions);
}

START_TEST(nothing_ends_without_proof_and_every_call_is_counted)
{
    begin(_i);
    for (int step = 0; step < STEPS; step++) {
        unsigned choice = below(1000);
        size_t stream = below(STREAMS);
        if (choice < 850)
            launch(stream);
        else if (choice < 980)
            run(stream, below(12));
        else if (choice < 984)
            wait_for(stream, choice == 980 ? SYNC_CONTEXT : SYNC_STREAM);
        else
            check_suspects();
    }
    const struct process_counts *counts = &model.ledger.counts;
    ck_assert_uint_eq(model.ledger.delivered + counts->filtered + counts->lost, model.calls);
    ck_assert(model.ledger.delivered && counts->filtered && counts->lost);
    check_suspects();
    uint64_t proven = model.retired;
    end();
    ck_assert_uint_eq(proven + counts->unfinished, model.printers);
    ck_assert_uint_eq(counts->printing_launches, model.printers);
}
END_TEST

enum { NODES = 50000, GRAPH = 5, IDS_AFTER = 1000 };

static struct graph *replay_once(struct graph_layout layout, const struct launch_shape *shapes,
                                 size_t count)
{
    struct buffer nodes = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&nodes, &(struct event_node){shapes[i], 0}, sizeof(struct event_node));
    ledger_describe_graph(&model.ledger, &(struct event_graph){CONTEXT, GRAPH, layout},
                          span_of_buffer(&nodes));
    buffer_free(&nodes);
    ledger_submit(&model.ledger,
                  &(struct event_launch){CONTEXT, GRAPH, key_of(0), .has_marker = true}, 1,
                  (struct facts){0});
    grids_take_marker(&model.context->grids, 1, 0);
    return table_get(&model.context->grids.graphs, GRAPH);
}

/* The driver takes ids of its own between the nodes. With even seeds every node prints. */
START_TEST(a_node_gets_its_own_number_or_none)
{
    static struct launch_shape shapes[NODES];
    static uint64_t ids[NODES], numbers[NODES];
    begin(_i);
    size_t count = _i < 4 ? NODES : 1 + below(40);
    uint64_t id = IDS_AFTER;
    for (size_t i = 0; i < count; i++) {
        shapes[i] =
            (struct launch_shape){WANTED + below(2), .position = i, .printing = PRINTS_TO_RING};
        ids[i] = id += 1 + (below(count < NODES ? 4 : 4000) == 0);
        numbers[i] = ++model.numbers[shapes[i].kernel];
    }
    struct graph_layout layout = {IDS_AFTER, id - IDS_AFTER, id - IDS_AFTER - count,
                                  .is_unordered = _i % 4 >= 2};
    struct graph *graph = replay_once(layout, shapes, count);
    for (size_t i = 0; i < count; i++) {
        ids[i] *= _i % 2 == 0 || below(4);
        graph_see_id(graph, ids[i], kernels_find(&model.ledger.kernels, shapes[i].kernel));
        graph_match(graph, i + 1 == count);
    }
    for (size_t i = 0; i < count; i++) {
        const struct launch *launch = ids[i] ? graph_find(graph, ids[i]) : NULL;
        if (launch ? launch->number != numbers[i] || launch->shape.position != i : _i % 2 == 0)
            ck_abort_msg("node %zu of %zu has a wrong number, or none", i, count);
    }
    ck_assert_uint_eq(model.ledger.counts.launches, count);
    end();
}
END_TEST

/* With dumps on, the driver takes one id of its own for each graph. */
START_TEST(a_grid_id_rules_out_the_nodes_beyond_the_slack)
{
    struct nodes nodes = {.layout = {IDS_AFTER, 9, .slack = 1}};
    for (uint32_t position = 0; position < 8; position++) {
        struct launch_shape node = {.position = position};
        ck_assert_int_eq(nodes_may_give_id(&nodes, &node, IDS_AFTER + 7),
                         position == 5 || position == 6);
        ck_assert(!nodes_may_give_id(&nodes, &node, IDS_AFTER + 10));
        ck_assert(nodes_may_give_id(&(struct nodes){0}, &node, IDS_AFTER + 7));
    }
}
END_TEST

/* Another thread launches the same kernel twice as the instantiation begins. */
START_TEST(a_plain_launch_among_a_graphs_ids_is_no_node)
{
    begin(0);
    struct launch_shape shapes[2] = {{WANTED, .position = 0, .printing = PRINTS_TO_RING},
                                     {WANTED, .position = 1, .printing = PRINTS_TO_RING}};
    struct graph *graph = replay_once((struct graph_layout){IDS_AFTER, 4, .slack = 2}, shapes, 2);
    for (uint64_t n = 1; n <= 2; n++) {
        struct event_launch event = {CONTEXT, 0, key_of(1), .ids_after = IDS_AFTER + n - 1,
                                     .shape = *shapes};
        ledger_submit(&model.ledger, &event, 2 * n, (struct facts){0});
    }
    struct event_launched first = {CONTEXT, 0, key_of(1), 2, .ids_through = IDS_AFTER + 1};
    struct event_launched second = {CONTEXT, 0, key_of(1), 4, .ids_through = IDS_AFTER + 2};
    ledger_accept(&model.ledger, &first, 5);
    ledger_accept(&model.ledger, &second, 6);
    for (uint64_t id = IDS_AFTER + 1; id <= IDS_AFTER + 4; id++)
        grids_see_id(&model.context->grids, graph, id, kernels_find(&model.ledger.kernels, WANTED));
    graph_match(graph, true);
    for (uint64_t node = 1; node <= 2; node++) {
        const struct launch *launch = graph_find(graph, IDS_AFTER + 2 + node);
        ck_assert(launch && launch->number == node);
    }
    end();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, nothing_ends_without_proof_and_every_call_is_counted, 0, SEEDS);
    tcase_add_loop_test(tests, a_node_gets_its_own_number_or_none, 0, 5 * SEEDS);
    tcase_add_test(tests, a_grid_id_rules_out_the_nodes_beyond_the_slack);
    tcase_add_test(tests, a_plain_launch_among_a_graphs_ids_is_no_node);
}

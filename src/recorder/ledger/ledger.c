#include "ledger.h"

#include <stdio.h>
#include <stdlib.h>

/* Bounds the strays of a context. One that is retired too early only gets a second `launch` note if
 * it prints again. */
enum { MOST_STRAYS = 16384 };

struct context *ledger_context(const struct ledger *ledger, uint32_t id)
{
    struct context *context;
    LIST_FOREACH (context, &ledger->contexts, link)
        if (context->id == id)
            break;
    return context;
}

struct context *ledger_open_context(struct ledger *ledger, const struct event_context *event)
{
    struct context *context = ledger_context(ledger, event->context);
    if (!context && (context = calloc(1, sizeof *context))) {
        *context = (struct context){.id = event->context,
                                    .device = event->device,
                                    .strays = SUBMISSION_LIST(context->strays),
                                    .window = ++ledger->last_window,
                                    .grids.is_untracked = ledger->is_untracked};
        LIST_INSERT_HEAD(&ledger->contexts, context, link);
    }
    if (context) {
        context->fifo = event->fifo;
        context->stock_fifo = event->stock_fifo;
    }
    return context;
}

void ledger_close_context(struct ledger *ledger, struct context *context, bool filters)
{
    LIST_REMOVE(context, link);
    ledger->counts.filtered_more |= filters && context->lacks_counters;
    table_free(&context->streams, stream_free);
    grids_free(&context->grids);
    history_free(&context->history);
    free(context);
}

/* An event_launched may be among the missed events, so launches that await theirs are taken as
 * accepted. */
void ledger_miss_events(struct ledger *ledger)
{
    ledger->is_untracked = ledger->allocations.has_gaps = true;
    struct context *context;
    LIST_FOREACH (context, &ledger->contexts, link) {
        context->grids.is_untracked = true;
        size_t cursor = 0;
        for (const struct stream *stream; (stream = table_next(&context->streams, &cursor));)
            for (struct submission *each = TAILQ_LAST(&stream->printers.items, submission_queue);
                 each && each->accepted == UINT64_MAX;
                 each = TAILQ_PREV(each, submission_queue, link))
                each->accepted = each->event;
    }
}

void ledger_describe_graph(struct ledger *ledger, const struct event_graph *event,
                           struct span descriptions)
{
    struct context *context = ledger_context(ledger, event->context);
    struct nodes *nodes =
        context ? nodes_new(&ledger->kernels, &event->layout, descriptions) : NULL;
    if (!nodes || !grids_set_graph(&context->grids, event->graph, nodes))
        ledger_miss_events(ledger);
}

void ledger_update_arguments(struct ledger *ledger, const struct event_node_arguments *event,
                             struct span updates)
{
    struct context *context = ledger_context(ledger, event->context);
    struct graph *graph = context ? table_get(&context->grids.graphs, event->graph) : NULL;
    if (graph)
        graph->arguments = argument_set_update(graph->arguments, graph->nodes->count, updates);
}

void ledger_add_arguments(struct ledger *ledger, const struct event_arguments *event,
                          struct facts arguments)
{
    struct context *context = ledger_context(ledger, event->context);
    const struct stream *stream = context ? table_get(&context->streams, event->stream) : NULL;
    struct submission *submission = stream ? stream_find(stream, event->launch) : NULL;
    if (submission)
        submission_add_arguments(submission, arguments);
}

static struct stream *open_stream(struct context *context, uint64_t key)
{
    struct stream *stream = table_get(&context->streams, key);
    if (stream)
        return stream;
    stream = stream_new();
    if (stream && table_put(&context->streams, key, stream))
        return stream;
    free(stream);
    return NULL;
}

static struct submission *new_in(const struct context *context, struct nodes *nodes,
                                 struct facts facts)
{
    struct submission *submission = submission_new(nodes, facts);
    if (submission) {
        submission->context = context->id;
        submission->device = context->device;
        submission->window = context->window;
        submission->stock_fifo = context->stock_fifo;
    }
    return submission;
}

/* Takes `count` launch numbers of the kernel, and returns the number before them; UINT64_MAX if
 * events were missed. */
static uint64_t take_numbers(const struct ledger *ledger, struct kernel_name *name, uint64_t count)
{
    name->launches += count;
    return ledger->is_untracked ? UINT64_MAX : name->launches - count;
}

static struct launch_counts number_launches(struct ledger *ledger, struct submission *submission,
                                            const struct launch_shape *shape)
{
    struct launch *launch = &submission->launch;
    launch->kernel = shape ? kernels_find(&ledger->kernels, shape->kernel) : NULL;
    if (ledger->kernels.has_failed && !ledger->is_untracked)
        ledger_miss_events(ledger);
    const struct nodes *nodes = submission->nodes;
    for (size_t i = 0; nodes && i < nodes->group_count; i++)
        submission->numbered_after[i] =
            take_numbers(ledger, nodes->groups[i].name, nodes->groups[i].count);
    struct launch_counts counts = {0};
    if (!shape)
        return nodes ? nodes->counts : counts;
    launch->shape = *shape;
    launch->number = launch->kernel ? take_numbers(ledger, launch->kernel->name, 1) + 1 : 0;
    launch_counts_add(&counts, shape, launch->kernel);
    return counts;
}

struct submission *ledger_submit(struct ledger *ledger, const struct event_launch *event,
                                 uint64_t number, struct facts facts)
{
    const struct launch_shape *shape = event->graph ? NULL : &event->shape;
    struct context *context = ledger_context(ledger, event->context);
    struct graph *graph =
        context && !shape ? table_get(&context->grids.graphs, event->graph) : NULL;
    struct stream *stream =
        context && (shape || graph) ? open_stream(context, event->stream) : NULL;
    struct submission *submission =
        stream ? new_in(context, graph ? graph->nodes : NULL, facts) : NULL;
    if (!submission) {
        ledger_miss_events(ledger);
        return NULL;
    }
    struct launch_counts counts = number_launches(ledger, submission, shape);
    if (submission->launch.kernel && event->operation != OPERATION_KERNEL)
        submission->launch.kernel->name->is_of_transfer = true;
    ledger->counts.launches += event->operation == OPERATION_KERNEL ? counts.all : 0;
    ledger->counts.printing_launches += counts.printing;
    ledger->counts.fifo_launches += counts.fifo;

    /* A missed event may have been an update. */
    if (graph && !ledger->is_untracked)
        submission->arguments = argument_set_hold(graph->arguments);
    submission->origin = graph ? ORIGIN_GRAPH : ORIGIN_HOST;
    submission->stream = event->stream;
    submission->event = number;
    submission->accepted = event->is_accepted || ledger->is_untracked ? number : UINT64_MAX;
    submission->time = event->time;
    submission->mark = event->mark;
    submission->operation = event->operation;
    submission->bytes = event->bytes;
    submission->checkpoint = context->checkpoints ? event->checkpoint.number : 0;
    submission->is_dependent = event->is_dependent;
    uint32_t bracket = facts_bracket(facts);
    bool has_bracketed_nodes = graph && graph->nodes->layout.has_brackets;
    submission->can_print = counts.printing || bracket || has_bracketed_nodes;
    if (bracket) /* If that fails, the bracket's lines name no launch. */
        table_put(&context->grids.by_bracket, bracket, submission);
    submission->may_use_fifo = counts.may_use_fifo;
    submission->id_range = (struct id_range){
        .after = event->ids_after, .has_marker = event->has_marker, .raced = event->raced};
    context->printers += submission->can_print;
    context->open_printers += submission->can_print;
    context->lacks_counters |= counts.uses_ring;
    if (graph && submission->can_print) {
        submission->graph = graph->id;
        graph->holders++;
    }
    if (counts.uses_ring || has_bracketed_nodes)
        grids_submitted(&context->grids, submission);
    stream->history = ledger->keeps_history ? &context->history : NULL;
    stream_add(stream, submission);
    if (submission->checkpoint)
        stream_add_checkpoint(stream, &event->checkpoint, number);
    return submission;
}

struct submission *ledger_accept(struct ledger *ledger, const struct event_launched *event,
                                 uint64_t number)
{
    struct context *context = ledger_context(ledger, event->context);
    const struct stream *stream = context ? table_get(&context->streams, event->stream) : NULL;
    struct submission *submission = stream ? stream_find(stream, event->launch) : NULL;
    if (submission) {
        submission->accepted = number;
        grids_accepted(&context->grids, submission, event);
    }
    return submission;
}

/* The host never hears of a device-side launch, so one is numbered when it first prints. */
struct launch *ledger_add_stray(struct ledger *ledger, struct context *context, uint64_t grid_id,
                                struct kernel *kernel, enum origin origin, uint64_t time)
{
    struct submission *stray = new_in(context, NULL, (struct facts){0});
    if (!stray)
        return NULL;
    stray->origin = origin;
    stray->can_print = true;
    stray->time = time;
    stray->launch.kernel = kernel;
    stray->launch.shape.printing = PRINTS_TO_RING;
    if (origin == ORIGIN_DEVICE && kernel && !context->grids.is_untracked)
        stray->launch.number = take_numbers(ledger, kernel->name, 1) + 1;
    grids_assign(&context->grids, stray, grid_id);
    list_append(&context->strays, stray);
    return &stray->launch;
}

void ledger_refuse(const struct ledger *ledger, struct submission *submission,
                   struct submission_list *ended)
{
    struct context *context = ledger_context(ledger, submission->context);
    context->open_printers -= submission->can_print;
    stream_refuse(table_get(&context->streams, submission->stream), submission, ended);
}

/* Ends the submissions that the stream's checkpoints, and `sync` unless it is NULL, prove to have
 * ended. Returns whether the stream is then empty. */
static bool advance(struct context *context, struct stream *stream, const struct event_sync *sync,
                    struct submission_list *ended)
{
    size_t before = stream->printers.count;
    if (context->checkpoints)
        stream_pass_checkpoints(stream, context->checkpoints, context->faults, ended);
    if (sync)
        stream_end_through(stream, sync->through, !sync->is_query, ended);
    context->open_printers -= before - stream->printers.count;
    return stream_is_empty(stream);
}

static void advance_all(struct context *context, const struct event_sync *sync,
                        struct submission_list *ended)
{
    size_t cursor = 0;
    for (struct stream *stream; (stream = table_next(&context->streams, &cursor));)
        if (advance(context, stream, sync, ended))
            stream_free(table_remove_current(&context->streams, &cursor));
}

void ledger_sync(struct ledger *ledger, struct context *context, const struct event_sync *sync,
                 struct submission_list *ended)
{
    if (!sync->is_query)
        context->window = ++ledger->last_window;
    struct stream *stream = table_get(&context->streams, sync->stream);
    if (sync->scope == SYNC_CONTEXT)
        advance_all(context, sync, ended);
    else if (sync->scope == SYNC_STREAM && stream)
        advance(context, stream, sync, ended);
    context->lacks_counters |= context->open_printers > 0;
}

void ledger_pass_stream(struct context *context, uint64_t stream, struct submission_list *ended)
{
    struct stream *own = table_get(&context->streams, stream);
    if (own)
        advance(context, own, NULL, ended);
}

void ledger_pass_checkpoints(struct context *context, struct submission_list *ended)
{
    advance_all(context, NULL, ended);
}

void ledger_retire_stream(struct context *context, uint64_t stream, uint64_t number)
{
    struct stream *own = table_get(&context->streams, stream);
    if (own && table_put(&context->streams, destroyed_stream_key(number), own))
        table_remove(&context->streams, stream);
}

void ledger_abandon(struct ledger *ledger, struct context *context, bool is_cut_short,
                    struct submission_list *ended)
{
    ledger_pass_checkpoints(context, ended);
    size_t cursor = 0;
    const struct submission *each;
    for (const struct stream *stream; (stream = table_next(&context->streams, &cursor));)
        TAILQ_FOREACH (each, &stream->printers.items, link)
            ledger->counts.unfinished += !is_cut_short ? 0
                                         : each->nodes && each->nodes->counts.printing
                                             ? each->nodes->counts.printing
                                             : 1;
    advance_all(context, &(struct event_sync){.through = UINT64_MAX}, ended);
}

/* A grid launched from the device ends before its parent does, so no stray outlives the host's
 * launches. */
void ledger_end_strays(struct context *context, struct submission_list *ended)
{
    while (context->strays.count > (context->printers ? MOST_STRAYS : 0)) {
        struct submission *oldest = list_first(&context->strays);
        list_remove(&context->strays, oldest);
        list_append(ended, oldest);
    }
}

void ledger_retire(struct context *context, struct submission *submission)
{
    grids_forget(&context->grids, submission);
    context->printers -= submission->stream != 0;
    submission_release(submission);
}

void ledger_count_filtered(struct ledger *ledger, uint64_t calls)
{
    ledger->counts.filtered += calls;
}

void ledger_take_counters(struct ledger *ledger, struct context *context,
                          const struct event_counters *counters)
{
    context->lacks_counters = counters->lacks_filtered;
    if (counters->filtered > context->filtered_on_device) {
        ledger->counts.filtered += counters->filtered - context->filtered_on_device;
        context->filtered_on_device = counters->filtered;
    }
}

void ledger_stop_after(struct ledger *ledger, struct launch *launch)
{
    struct launch_filter *filter = &ledger->kernels.filter;
    filter->is_stopped = true;
    filter->last_event = launch && launch->submission->stream ? launch->submission->event : 0;
    ledger->counts.is_stopped = true;
}

bool ledger_count_lost(struct ledger *ledger, struct launch *launch, uint64_t calls)
{
    bool is_wanted = launch_is_wanted(launch);
    *(is_wanted ? &ledger->counts.lost : &ledger->counts.filtered) += calls;
    if (launch)
        launch->fifo_slots += calls;
    return is_wanted && calls;
}

void ledger_count(struct ledger *ledger, enum counter counter)
{
    struct process_counts *counts = &ledger->counts;
    counts->fifo_lines += counter == COUNTER_FIFO_LINES;
    counts->asserts += counter == COUNTER_ASSERTS;
    counts->hangs += counter == COUNTER_HANGS;
    counts->core_dumps += counter == COUNTER_CORE_DUMPS;
    counts->failed_loads += counter == COUNTER_FAILED_LOADS;
    counts->failed_launches += counter == COUNTER_FAILED_LAUNCHES;

    /* Missed output counts as a FIFO launch, which makes readers call the log unverifiable. */
    counts->fifo_launches += counter == COUNTER_MISSED_OUTPUT;
    counts->has_missed_output |= counter == COUNTER_MISSED_OUTPUT;
}

void ledger_count_error(struct ledger *ledger, const char *name)
{
    if (!*ledger->counts.error)
        snprintf(ledger->counts.error, sizeof ledger->counts.error, "%s", name);
}

void ledger_count_output(struct ledger *ledger, const struct output_counts *counts)
{
    ledger->delivered -= counts->unrendered_calls;
    ledger->counts.fifo_lines -= counts->unrendered_fifo_lines;
    ledger->counts.lost += counts->unrendered_calls + counts->unrendered_fifo_lines;
    ledger->counts.cut = counts->cut_calls;
    ledger->counts.unechoed_bytes = counts->unechoed_bytes;
}

void ledger_count_file(struct ledger *ledger, uint64_t lines, uint64_t lost_lines,
                       uint64_t capped_lines, const char *path)
{
    ledger->counts.lines = lines;
    ledger->counts.lost += lost_lines;
    ledger->counts.capped = capped_lines;
    snprintf(ledger->counts.path, sizeof ledger->counts.path, "%s", path);
}

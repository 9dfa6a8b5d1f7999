#include "intake.h"

#include <stdio.h>

#include "base/words.h"
#include "drain/buffer_lines.h"
#include "output/argument_notes.h"
#include "output/launch_notes.h"
#include "recorder/output/fact_notes.h"
#include "specs.h"

/* Bounds on the notes that is_first_time() allows, and on refused launches that get a note. Further
 * refusals are only counted. */
enum { MOST_ONCE_NOTES = 256, MOST_NOTED_FAILURES = 16 };

struct event {
    enum event_type type;
    uint64_t number;
    bool follows_gap; /* The shim had to drop events before this one. */
    const void *head; /* Aligned for any type. */
    const char *tail; /* Followed by a NUL, which `tail_size` does not count. */
    size_t tail_size;
};

/* An event, and the stages that it may concern. */
struct task {
    struct event event;
    struct barriers *barriers;
    struct pipeline *pipeline;
    struct ledger *ledger;
    struct output *output;
    struct context *context; /* The context that the event names, or NULL. */
};

static void add_barrier(const struct task *task, struct barrier barrier,
                        struct submission_list *ended)
{
    barrier.type = task->event.type;
    barrier.event = task->event.number;
    barrier.context = task->context ? task->context->id : 0;
    barriers_add(task->barriers, barrier, ended);
}

static struct drain *drain_of(const struct task *task)
{
    return task->context ? pipeline_drain(task->pipeline, task->context->id) : NULL;
}

static bool is_first_time(const struct task *task, uint64_t key)
{
    struct table *noted = &task->pipeline->noted;
    if (table_get(noted, key) || noted->count == MOST_ONCE_NOTES)
        return false;
    table_put(noted, key, noted);
    return true;
}

static void on_context(const struct task *task)
{
    const struct event_context *event = task->event.head;
    bool has_new_fifo = !task->context || task->context->fifo != event->fifo;
    first_fault_attach_queue(&task->pipeline->first_fault, event->fault_queue_id);
    if (!ledger_open_context(task->ledger, event))
        return;
    if (is_first_time(task, event->device)) {
        output_note(task->output, NOTE_GPU,
                    FIELDS(field_number(KEY_DEVICE, event->device),
                           field_text(KEY_NAME, event->gpu), field_number(KEY_SM, event->sm),
                           field_nonempty(KEY_NO_PAGES, event->no_fault_queue),
                           field_nonempty(KEY_NO_INSTRUCTIONS, event->no_warp_errors)));
    }
    if (has_new_fifo) {
        output_note(task->output, NOTE_CONTEXT,
                    FIELDS(field_number(KEY_CONTEXT, event->context),
                           field_number(KEY_DEVICE, event->device),
                           field_number(KEY_FIFO, event->fifo)));
    }
}

static void on_gone(const struct task *task)
{
    add_barrier(task,
                (struct barrier){.id = (uint32_t)((const struct event_gone *)task->event.head)->id},
                NULL);
}

/* A faulted or destroyed context will finish no more records, so barriers must not wait for any. */
static void on_context_end(const struct task *task)
{
    struct drain *drain = drain_of(task);
    struct barrier barrier = {0};
    if (drain)
        drain->gaps.gpu_has_stopped = true;
    if (task->event.type == EVENT_ERROR)
        barrier.error = *(const struct event_error *)task->event.head;
    else if (task->context)
        allocations_end_context(&task->ledger->allocations, task->context->id, task->event.number,
                                clock_now());
    add_barrier(task, barrier, NULL);
}

static void on_ring(const struct task *task)
{
    const struct event_ring *ring = task->event.head;
    struct drain *drain = drain_of(task);
    if (drain && ring->size < drain->reader.size)
        drain->reader.size = ring->size;
    else if (task->context && !drain)
        pipeline_add_drain(task->pipeline, task->context, ring);
    add_barrier(task, (struct barrier){0}, NULL);
}

static void on_kernel(const struct task *task)
{
    const struct event_kernel *kernel = task->event.head;
    kernels_learn(&task->ledger->kernels, kernel->kernel, task->event.tail);
}

static void on_code(const struct task *task)
{
    code_store_add(&task->pipeline->asserts.code, task->event.head,
                   (struct span){task->event.tail, task->event.tail_size});
}

static void on_kernel_code(const struct task *task)
{
    code_store_add_kernel(&task->pipeline->asserts.code, task->event.head);
}

static void on_module(const struct task *task)
{
    struct drain *drain = drain_of(task);
    if (!drain)
        return;
    drain->has_had_module = true;
    modules_add(&drain->sites.modules, task->event.head, task->event.tail, task->event.tail_size);
}

static void on_fifo_module(const struct task *task)
{
    if (is_first_time(task, table_hash(task->event.tail, task->event.tail_size, 0)))
        output_note(task->output, NOTE_FIFO_MODULE, FIELDS(field_text(KEY_WHY, task->event.tail)));
}

static void on_load_failed(const struct task *task)
{
    const struct event_load_failed *failure = task->event.head;
    ledger_count(task->ledger, COUNTER_FAILED_LOADS);
    if (!*failure->error)
        return;
    char gpu[16];
    snprintf(gpu, sizeof gpu, "sm_%u", failure->sm);
    output_note(
        task->output, NOTE_LOAD_FAILED,
        FIELDS(field_number(KEY_CODE, (uint64_t)failure->code),
               field_text(KEY_ERROR, failure->error), field_text(KEY_TARGETS, failure->targets),
               field_text(KEY_TOOLKIT, failure->toolkit), field_text(KEY_GPU, gpu),
               field_text(KEY_DRIVER,
                          words_cuda_version(task->pipeline->channel->driver_version).text)));
}

static void on_graph(const struct task *task)
{
    const struct event_graph *event = task->event.head;
    ledger_describe_graph(task->ledger, event,
                          (struct span){task->event.tail, task->event.tail_size});
    const struct graph *graph =
        task->context ? table_get(&task->context->grids.graphs, event->graph) : NULL;
    if (graph)
        specs_see_graph(task->pipeline, graph->nodes);
}

/* Gives a `launch` note to the first launch of each kernel that prints through the FIFO. The FIFO
 * may lose all of that text, and a reader must still learn that the FIFO was in use. */
static void note_first_fifo_launches(struct output *output, struct submission *submission)
{
    for (size_t i = 0; i < submission_size(submission); i++) {
        struct launch launch = submission_peek(submission, i);
        if (launch.shape.printing != PRINTS_TO_FIFO || launch.shape.is_disabled || !launch.kernel ||
            launch.kernel->has_fifo_note || !launch_is_wanted(&launch))
            continue;
        launch.kernel->has_fifo_note = true;
        note_launch(output, submission_launch(submission, i));
    }
}

static void on_launch(const struct task *task)
{
    struct submission *submission =
        ledger_submit(task->ledger, task->event.head, task->event.number,
                      (struct facts){task->event.tail, task->event.tail_size});
    struct drain *drain = !submission || submission->can_print ? drain_of(task) : NULL;
    if (drain)
        drain->gaps.has_final_head = false;
    if (submission && submission->may_use_fifo)
        note_first_fifo_launches(task->output, submission);
    if (submission && submission->checkpoint) {
        struct submission_list ended = SUBMISSION_LIST(ended);
        ledger_pass_stream(task->context, submission->stream, &ended);
        barriers_add_ended(task->barriers, task->context, &ended);
    }
}

static void on_launched(const struct task *task)
{
    const struct event_launched *answer = task->event.head;
    if (answer->refutes_count && drain_of(task))
        drain_fall_back_to_markers(drain_of(task));
    struct submission *submission = ledger_accept(task->ledger, answer, task->event.number);
    if (submission && !answer->code)
        submission_add_arguments(submission,
                                 (struct facts){task->event.tail, task->event.tail_size});
    if (!submission || !answer->code)
        return;
    bool is_refusal = task->event.tail_size;
    if (is_refusal)
        ledger_count(task->ledger, COUNTER_FAILED_LAUNCHES);
    if (is_refusal && task->ledger->counts.failed_launches <= MOST_NOTED_FAILURES &&
        submission_size(submission)) {
        struct launch launch = submission_peek(submission, 0);
        size_t limit_at = strlen(task->event.tail) + 1;
        note_about(task->output, &launch, NOTE_LAUNCH_FAILED,
                   FIELDS(field_number(KEY_CODE, (uint64_t)answer->code),
                          field_text(KEY_ERROR, task->event.tail),
                          field_if(limit_at < task->event.tail_size,
                                   field_text(KEY_LIMIT, task->event.tail + limit_at))));
        if (!submission->nodes)
            note_arguments_of_one(task->output, task->ledger, submission, 0);
    }
    struct submission_list ended = SUBMISSION_LIST(ended);
    ledger_refuse(task->ledger, submission, &ended);
    barriers_add_ended(task->barriers, task->context, &ended);
}

static void on_cubin(const struct task *task)
{
    layouts_add_cubin(&task->ledger->layouts, task->event.head, task->event.tail);
}

static void on_parameters(const struct task *task)
{
    layouts_add(&task->ledger->layouts, task->event.head,
                (struct span){task->event.tail, task->event.tail_size});
}

static void on_arguments(const struct task *task)
{
    ledger_add_arguments(task->ledger, task->event.head,
                         (struct facts){task->event.tail, task->event.tail_size});
}

static void on_node_arguments(const struct task *task)
{
    ledger_update_arguments(task->ledger, task->event.head,
                            (struct span){task->event.tail, task->event.tail_size});
}

static void on_allocation(const struct task *task)
{
    allocations_add(&task->ledger->allocations, task->event.head, task->event.number);
}

static void on_free(const struct task *task)
{
    allocations_free(&task->ledger->allocations, task->event.head, task->event.number);
}

static void on_match_specs(const struct task *task)
{
    specs_match(task->pipeline, task->event.head);
    add_barrier(task, (struct barrier){0}, NULL);
}

static void on_buffer(const struct task *task)
{
    buffer_lines_describe(&task->pipeline->sink, task->event.head);
}

static void on_frame(const struct task *task)
{
    add_stack_frame(task->output, task->ledger, task->event.head,
                    (struct span){task->event.tail, task->event.tail_size});
}

static void on_checkpoints(const struct task *task)
{
    const struct event_checkpoints *event = task->event.head;
    struct context *context = task->context;
    if (context && !context->checkpoints) {
        context->checkpoints = shared_attach(event->memory_id, CHECKPOINT_SLOTS * sizeof(uint64_t));
        if (event->fault_queue_id >= 0)
            context->faults = shared_attach(event->fault_queue_id, sizeof *context->faults);
    }
    barriers_add(task->barriers, (struct barrier){.event = task->event.number}, NULL);
}

static void on_stream_gone(const struct task *task)
{
    const struct event_gone *gone = task->event.head;
    allocations_end_stream(&task->ledger->allocations,
                           (struct stream_place){gone->context, gone->id}, task->event.number);
    if (task->context)
        ledger_retire_stream(task->context, gone->id, task->event.number);
}

static void on_sync(const struct task *task)
{
    const struct event_sync *sync = task->event.head;
    struct submission_list ended = SUBMISSION_LIST(ended);
    allocations_sync(&task->ledger->allocations, sync, task->event.number);
    if (task->context)
        ledger_sync(task->ledger, task->context, sync, &ended);
    if (ended.count)
        fifo_text_flush(&task->pipeline->fifo_text, &task->pipeline->sink, UINT64_MAX);
    add_barrier(task, (struct barrier){.to_disk = sync->to_disk}, &ended);
}

static void on_counters(const struct task *task)
{
    const struct event_counters *counters = task->event.head;
    struct drain *drain = drain_of(task);
    note_lost_calls(task->output, task->ledger, NULL, counters->unbound_calls, LOST_NO_RING);
    if (drain && !counters->unbound_calls)
        ledger_take_counters(task->ledger, task->context, counters);
    if (drain && counters->has_head) {
        drain->gaps.final_head = counters->head;
        drain->gaps.has_final_head = true;
    }
}

static void on_warp_error(const struct task *task)
{
    first_fault_add_warp_error(&task->pipeline->first_fault, &task->pipeline->asserts.code,
                               task->event.head,
                               (struct span){task->event.tail, task->event.tail_size});
}

static void on_fifo_text(const struct task *task)
{
    struct pipeline *pipeline = task->pipeline;
    pipeline->is_out_of_memory |= !fifo_text_add(&pipeline->fifo_text, &pipeline->sink,
                                                 task->event.tail, task->event.tail_size);
}

static void on_assert_text(const struct task *task)
{
    struct pipeline *pipeline = task->pipeline;
    if (!pipeline->asserts.knows_suspects)
        barriers_poll_checkpoints(task->barriers);
    asserts_add_text(&pipeline->asserts, &pipeline->sink, task->event.tail, task->event.tail_size);
}

static void on_exit_event(const struct task *task)
{
    task->barriers->has_exit = true;
    add_barrier(task, (struct barrier){0}, NULL);
}

static const struct handler {
    void (*handle)(const struct task *task);
    size_t head_size;
    bool names_context; /* The head's first field is the id of a context. */
} handlers[EVENT_TYPES] = {
    [EVENT_CONTEXT] = {on_context, sizeof(struct event_context), true},
    [EVENT_CONTEXT_GONE] = {on_context_end, sizeof(struct event_gone), true},
    [EVENT_RING] = {on_ring, sizeof(struct event_ring), true},
    [EVENT_KERNEL] = {on_kernel, sizeof(struct event_kernel), false},
    [EVENT_CODE] = {on_code, sizeof(struct event_code), false},
    [EVENT_KERNEL_CODE] = {on_kernel_code, sizeof(struct event_kernel_code), false},
    [EVENT_MODULE] = {on_module, sizeof(struct event_module), true},
    [EVENT_MODULE_GONE] = {on_gone, sizeof(struct event_gone), true},
    [EVENT_FIFO_MODULE] = {on_fifo_module, 0, false},
    [EVENT_LOAD_FAILED] = {on_load_failed, sizeof(struct event_load_failed), false},
    [EVENT_LAUNCH] = {on_launch, sizeof(struct event_launch), true},
    [EVENT_LAUNCHED] = {on_launched, sizeof(struct event_launched), true},
    [EVENT_CUBIN] = {on_cubin, sizeof(struct event_cubin), false},
    [EVENT_PARAMETERS] = {on_parameters, sizeof(struct event_parameters), false},
    [EVENT_ARGUMENTS] = {on_arguments, sizeof(struct event_arguments), false},
    [EVENT_NODE_ARGUMENTS] = {on_node_arguments, sizeof(struct event_node_arguments), false},
    [EVENT_ALLOCATION] = {on_allocation, sizeof(struct event_allocation), false},
    [EVENT_FREE] = {on_free, sizeof(struct event_free), false},
    [EVENT_MATCH_SPECS] = {on_match_specs, sizeof(struct event_match_specs), false},
    [EVENT_BUFFER] = {on_buffer, sizeof(struct event_buffer), false},
    [EVENT_FRAME] = {on_frame, sizeof(struct event_frame), false},
    [EVENT_CHECKPOINTS] = {on_checkpoints, sizeof(struct event_checkpoints), true},
    [EVENT_STREAM_GONE] = {on_stream_gone, sizeof(struct event_gone), true},
    [EVENT_GRAPH] = {on_graph, sizeof(struct event_graph), true},
    [EVENT_GRAPH_GONE] = {on_gone, sizeof(struct event_gone), true},
    [EVENT_SYNC] = {on_sync, sizeof(struct event_sync), true},
    [EVENT_COUNTERS] = {on_counters, sizeof(struct event_counters), true},
    [EVENT_WARP_ERROR] = {on_warp_error, sizeof(struct event_warp_error), true},
    [EVENT_ERROR] = {on_context_end, sizeof(struct event_error), true},
    [EVENT_FIFO_TEXT] = {on_fifo_text, 0, false},
    [EVENT_ASSERT_TEXT] = {on_assert_text, 0, false},
    [EVENT_EXIT] = {on_exit_event, 0, false},
};

static void dispatch(struct barriers *barriers, struct event event)
{
    struct pipeline *pipeline = barriers->pipeline;
    struct ledger *ledger = &pipeline->ledger;
    const struct handler *handler = event.type < EVENT_TYPES ? &handlers[event.type] : NULL;
    bool is_whole = handler && event.tail_size >= handler->head_size;
    bool was_untracked = ledger->is_untracked;
    if (event.follows_gap || !is_whole)
        ledger_miss_events(ledger);
    if (is_whole) {
        event.tail += handler->head_size;
        event.tail_size -= handler->head_size;
        struct context *context =
            handler->names_context ? ledger_context(ledger, *(const uint32_t *)event.head) : NULL;
        if (handler->names_context)
            pipeline_launches_changed(pipeline);
        handler->handle(
            &(struct task){event, barriers, pipeline, ledger, &pipeline->output, context});
    }
    if (ledger->is_untracked && !was_untracked)
        output_note(&pipeline->output, NOTE_UNTRACKED, NULL);
}

static bool take_packet(struct intake *intake, struct packet *packet)
{
    if (intake->unread < sizeof *packet || intake->body.failed)
        return false;
    pipe_take(intake->pipe, packet, sizeof *packet);
    intake->unread -= sizeof *packet;
    size_t size = packet->size < intake->unread ? packet->size : intake->unread;
    intake->unread -= size;
    if (packet->is_first && intake->body.capacity > PACKET_LIMIT)
        buffer_free(&intake->body);
    if (packet->is_first)
        buffer_clear(&intake->body);
    char *end = buffer_reserve(&intake->body, size + 1);
    if (!end)
        return false;
    pipe_take(intake->pipe, end, size);
    end[size] = '\0';
    intake->body.size += size;
    return true;
}

/* Reassembles the next event. Its `tail` still includes the head. False if no whole event is
 * left. */
static bool next_event(struct intake *intake, struct event *event)
{
    struct packet packet = {0};
    while (!packet.is_last)
        if (!take_packet(intake, &packet))
            return false;
    *event = (struct event){
        packet.type,       packet.number,     packet.number != intake->last_number + 1,
        intake->body.data, intake->body.data, intake->body.size};
    intake->last_number = packet.number;
    return true;
}

void intake_read(struct intake *intake, struct barriers *barriers)
{
    intake->unread = pipe_used(intake->pipe);
    for (struct event event; next_event(intake, &event);) {
        dispatch(barriers, event);
        output_advance(&barriers->pipeline->output);
    }
}

#include "barriers.h"

#include <stdlib.h>

#include "log/write/file.h"

enum readiness { DRAINED, STUCK, DRAINING };

void barriers_add(struct barriers *barriers, struct barrier barrier)
{
    struct barrier *copy = malloc(sizeof *copy);
    if (!copy) {
        barriers->pipeline->is_out_of_memory = true;
        return;
    }
    *copy = barrier;
    *(barriers->last ? &barriers->last->next : &barriers->first) = copy;
    barriers->last = copy;
    barriers->newest_event = barrier.event ? barrier.event : barriers->newest_event;
}

void barriers_add_ended(struct barriers *barriers, const struct context *context,
                        struct submission_list ended)
{
    if (ended.count)
        barriers_add(barriers,
                     (struct barrier){.type = EVENT_SYNC, .context = context->id, .ended = ended});
}

void barriers_poll_checkpoints(struct barriers *barriers)
{
    pipeline_launches_changed(barriers->pipeline);
    for (struct context *context = barriers->pipeline->ledger.contexts; context;
         context = context->next) {
        struct submission_list ended = {0};
        ledger_pass_checkpoints(context, &ended);
        barriers_add_ended(barriers, context, ended);
    }
}

/* Another stream may never let the ring run empty, but all that came before the barriers that wait
 * now lies within one lap. */
static enum readiness readiness_of_rings(struct barriers *barriers)
{
    enum readiness worst = DRAINED;
    for (struct drain *drain = barriers->pipeline->drains; drain; drain = drain->next) {
        const struct ring_reader *reader = &drain->source.reader;
        if (!barriers->last_covered)
            drain->barrier_limit = reader->position + reader->size;
        if (reader->position < drain->barrier_limit &&
            !gaps_more_is_coming(&drain->gaps, &drain->source))
            drain->barrier_limit = 0;
        enum readiness own = reader->position >= drain->barrier_limit      ? DRAINED
                             : gaps_is_stuck(&drain->gaps, &drain->source) ? STUCK
                                                                           : DRAINING;
        worst = own > worst ? own : worst;
    }
    if (!barriers->last_covered)
        barriers->last_covered = barriers->last;
    return worst;
}

/* Returns whether the log file is to have everything before the application goes on. */
static bool take_effect(struct pipeline *pipeline, struct barrier *barrier)
{
    struct context *context = ledger_context(&pipeline->ledger, barrier->context);
    struct drain *drain = pipeline_drain(pipeline, barrier->context);
    if (!context && barrier->error.is_swallowed)
        pipeline_note_error(pipeline, &barrier->error);
    if (!context)
        return barrier->type == EVENT_SYNC && barrier->to_disk;
    if (barrier->type == EVENT_SYNC) {
        if (drain)
            drain_report_drops(drain);
        pipeline_retire(pipeline, context, &barrier->ended);
        return barrier->to_disk;
    }
    if (barrier->type == EVENT_MODULE_GONE && drain)
        modules_remove(&drain->source.sites.modules, barrier->id);
    else if (barrier->type == EVENT_GRAPH_GONE)
        grids_release_graph(&context->grids, barrier->id);
    else if (barrier->type == EVENT_ERROR)
        pipeline_end_context(pipeline, context, END_BY_FAULT, &barrier->error);
    else if (barrier->type == EVENT_CONTEXT_GONE)
        pipeline_end_context(pipeline, context, END_BY_DESTRUCTION, NULL);
    return barrier->type == EVENT_ERROR;
}

void barriers_answer(const struct barriers *barriers, uint64_t event)
{
    struct channel *channel = barriers->pipeline->channel;
    if (event <= channel->answered)
        return;
    channel->answered = event;
    bell_ring(&channel->answer_bell);
}

static struct barrier *take_first(struct barriers *barriers)
{
    struct barrier *barrier = barriers->first;
    if (!(barriers->first = barrier->next))
        barriers->last = NULL;
    if (barrier == barriers->last_covered)
        barriers->last_covered = NULL;
    return barrier;
}

/* Whoever waits for the file may go on to read it. */
static void write_out(struct pipeline *pipeline)
{
    output_write(&pipeline->output);
    struct channel *channel = pipeline->channel;
    struct log_file_facts log = log_file_describe(pipeline->output.file);
    channel->log_size = log.size;
    channel->log_members = log.members;
    if (strcmp(channel->log_path, log.path) != 0)
        memcpy(channel->log_path, log.path, strlen(log.path) + 1);
}

uint64_t barriers_pass(struct barriers *barriers, bool force)
{
    struct pipeline *pipeline = barriers->pipeline;
    uint64_t passed = 0;
    uint64_t exit = 0;
    bool to_disk = pipeline->channel->ends_with_application;
    while (barriers->first && !exit) {
        enum readiness readiness = force ? DRAINED : readiness_of_rings(barriers);

        /* Behind a record that may never be finished, the barriers wait and the application does
         * not. Its exit ends the wait. */
        if (readiness == STUCK && !barriers->has_exit) {
            passed = barriers->newest_event;
            to_disk = true;
        }
        if (readiness == DRAINING || (readiness == STUCK && !barriers->has_exit))
            break;
        struct barrier *barrier = take_first(barriers);
        to_disk |= take_effect(pipeline, barrier);
        barriers->owes_reader |= barrier->is_for_reader;
        if (barrier->type == EVENT_EXIT)
            exit = barrier->event;
        else if (barrier->event)
            passed = barrier->event;
        free(barrier);
        output_advance(&pipeline->output);
    }
    if (passed > pipeline->channel->answered) {
        output_render(&pipeline->output);
        if (to_disk)
            write_out(pipeline);
        barriers_answer(barriers, passed);
    }
    return exit;
}

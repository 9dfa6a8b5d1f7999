#include "barriers.h"

#include <stdlib.h>

#include "log/write/file.h"

enum readiness { DRAINED, STUCK, DRAINING };

void barriers_init(struct barriers *barriers, struct pipeline *pipeline)
{
    *barriers = (struct barriers){pipeline, .queue = STAILQ_HEAD_INITIALIZER(barriers->queue)};
}

void barriers_add(struct barriers *barriers, struct barrier barrier, struct submission_list *ended)
{
    struct barrier *copy = malloc(sizeof *copy);
    if (!copy) {
        barriers->pipeline->is_out_of_memory = true;
        return;
    }
    *copy = barrier;
    copy->ended = (struct submission_list)SUBMISSION_LIST(copy->ended);
    if (ended) {
        TAILQ_CONCAT(&copy->ended.items, &ended->items, link);
        copy->ended.count = ended->count;
        ended->count = 0;
    }
    STAILQ_INSERT_TAIL(&barriers->queue, copy, link);
    barriers->newest = copy;
    barriers->newest_event = barrier.event ? barrier.event : barriers->newest_event;
}

void barriers_add_ended(struct barriers *barriers, const struct context *context,
                        struct submission_list *ended)
{
    if (ended->count)
        barriers_add(barriers, (struct barrier){.type = EVENT_SYNC, .context = context->id}, ended);
}

void barriers_poll_checkpoints(struct barriers *barriers)
{
    pipeline_launches_changed(barriers->pipeline);
    struct context *context;
    LIST_FOREACH (context, &barriers->pipeline->ledger.contexts, link) {
        struct submission_list ended = SUBMISSION_LIST(ended);
        ledger_pass_checkpoints(context, &ended);
        barriers_add_ended(barriers, context, &ended);
    }
}

/* Whether the rings have been read far enough for the first barrier. A busy stream may keep a ring
 * from ever running empty, but whatever preceded the queued barriers lies within one lap of the
 * ring, so `barrier_limit` is set to that. */
static enum readiness readiness_of_rings(struct barriers *barriers)
{
    enum readiness worst = DRAINED;
    struct drain *drain;
    LIST_FOREACH (drain, &barriers->pipeline->drains, link) {
        const struct ring_reader *reader = &drain->reader;
        if (!barriers->last_covered)
            drain->barrier_limit = reader->position + reader->size;
        if (reader->position < drain->barrier_limit && !drain_expects_more(drain))
            drain->barrier_limit = 0;
        enum readiness own = reader->position >= drain->barrier_limit ? DRAINED
                             : drain_is_stuck(drain)                  ? STUCK
                                                                      : DRAINING;
        worst = own > worst ? own : worst;
    }
    if (!barriers->last_covered)
        barriers->last_covered = barriers->newest;
    return worst;
}

/* Carries out the barrier. Returns whether the log file must be up to date before the application
 * is answered. */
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
        modules_remove(&drain->sites.modules, barrier->id);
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
    struct barrier *barrier = STAILQ_FIRST(&barriers->queue);
    STAILQ_REMOVE_HEAD(&barriers->queue, link);
    if (barrier == barriers->last_covered)
        barriers->last_covered = NULL;
    return barrier;
}

/* Writes the pending text, and publishes the log's size and path for the Python package, which
 * reads the file next. */
static void write_out(struct pipeline *pipeline)
{
    output_render(&pipeline->output);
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
    while (!STAILQ_EMPTY(&barriers->queue) && !exit) {
        enum readiness readiness = force ? DRAINED : readiness_of_rings(barriers);

        /* A ring is stuck at a record that may never be finished. The barriers stay queued, but the
         * application is answered, so that it cannot hang on us. EVENT_EXIT makes the barriers
         * pass. */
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
        output_echo(&pipeline->output);
        if (to_disk)
            write_out(pipeline);
        barriers_answer(barriers, passed);
    }
    return exit;
}

#include "pipeline.h"

#include "drain/bad_strings.h"
#include "recorder/output/launch_notes.h"

bool pipeline_open(struct pipeline *pipeline, struct channel *channel)
{
    pipeline->channel = channel;
    pipeline->options = channel->options;
    pipeline->ledger.kernels.globs = pipeline->options.kernel;
    pipeline->ledger.keeps_history = pipeline->options.blame;
    pipeline->ledger.kernels.filter = (struct launch_filter){
        pipeline->options.launch_kernel, .numbers = pipeline->options.launch_numbers};
    joiner_init(&pipeline->joiner, &pipeline->output);
    pipeline->sink =
        (struct sink){channel, &pipeline->ledger, &pipeline->output, .joiner = &pipeline->joiner};
    return stop_at_open(&pipeline->joiner.stop, pipeline->options.stop_at, &pipeline->ledger,
                        &pipeline->output) &&
           output_open(&pipeline->output, channel);
}

struct drain *pipeline_drain(const struct pipeline *pipeline, uint32_t context)
{
    struct drain *drain;
    LIST_FOREACH (drain, &pipeline->drains, link)
        if (drain->context->id == context)
            break;
    return drain;
}

void pipeline_add_drain(struct pipeline *pipeline, struct context *context,
                        const struct event_ring *ring)
{
    struct drain *drain = drain_new(&pipeline->sink, context, ring);
    if (!drain)
        return;
    LIST_INSERT_HEAD(&pipeline->drains, drain, link);
    heartbeat_add_ring(&pipeline->heartbeat, drain->reader.control);
}

bool pipeline_warm_up(struct pipeline *pipeline)
{
    bool has_new_ring = false;
    struct drain *drain;
    LIST_FOREACH (drain, &pipeline->drains, link)
        has_new_ring |= drain_warm_up(drain);
    if (has_new_ring)
        output_warm_up(&pipeline->output);
    return has_new_ring;
}

static void remove_drain(struct pipeline *pipeline, struct drain *drain)
{
    LIST_REMOVE(drain, link);
    heartbeat_remove_ring(&pipeline->heartbeat, drain->reader.control);
    drain_free(drain);
}

static void retire_each(struct pipeline *pipeline, struct context *context,
                        struct submission_list *ended)
{
    for (struct submission *submission; (submission = list_first(ended));) {
        list_remove(ended, submission);
        struct launch *launch;
        STAILQ_FOREACH (launch, &submission->launches, link) {
            joiner_end_launch(&pipeline->joiner, launch);
            note_end(&pipeline->output, launch);
        }
        ledger_retire(context, submission);
    }
}

void pipeline_retire(struct pipeline *pipeline, struct context *context,
                     struct submission_list *ended)
{
    pipeline_launches_changed(pipeline);
    retire_each(pipeline, context, ended);
    ledger_end_strays(context, ended);
    retire_each(pipeline, context, ended);
}

void pipeline_note_error(struct pipeline *pipeline, const struct event_error *error)
{
    first_fault_note(&pipeline->first_fault, &pipeline->sink,
                     pipeline_drain(pipeline, error->context), error);
    output_note(&pipeline->output, NOTE_ERROR,
                FIELDS(field_number(KEY_CODE, (uint64_t)error->code),
                       field_text(KEY_NAME, error->error), field_nonempty(KEY_CALL, error->call),
                       field_nonzero(KEY_CONTEXT, error->context),
                       field_nonzero(KEY_SWALLOWED, error->is_swallowed)));
    ledger_count_error(&pipeline->ledger, error->error);
}

void pipeline_end_context(struct pipeline *pipeline, struct context *context, enum context_end how,
                          const struct event_error *error)
{
    struct ledger *ledger = &pipeline->ledger;
    struct submission_list ended = SUBMISSION_LIST(ended);
    struct drain *drain = pipeline_drain(pipeline, context->id);
    ledger_pass_checkpoints(context, &ended);
    if (drain)
        drain_all(drain, how != END_BY_EXIT || !context->open_printers);
    if (error && drain && pipeline->options.blame)
        note_bad_strings(drain, error);
    if (error)
        pipeline_note_error(pipeline, error);
    if (how == END_BY_FAULT || how == END_BY_DEATH)
        note_suspects(&pipeline->output, ledger, context, error ? "error" : "died");
    else
        note_unfinished_printers(&pipeline->output, ledger, context);
    if (error)
        asserts_keep_suspects(&pipeline->asserts, ledger, context);
    else
        asserts_forget_context(&pipeline->asserts, context);
    ledger_abandon(ledger, context, how != END_BY_FAULT, &ended);
    pipeline_retire(pipeline, context, &ended);
    if (how == END_BY_FAULT) /* A faulted context still exists, and refuses every launch. */
        return;
    if (drain)
        remove_drain(pipeline, drain);
    shared_detach((void *)context->checkpoints);
    shared_detach((void *)context->faults);
    ledger_close_context(ledger, context, drain && options_filter_on_device(&pipeline->options));
}

#include "fact_notes.h"

#include "base/clock.h"

enum { MOST_NOTED_NODES = 256 };

/* The id of the innermost frame, or 0 if the facts have no stack. */
static uint64_t stack_in(struct facts facts)
{
    const struct fact *fact = facts_find(facts, FACT_STACK);
    return fact && fact->size == sizeof *fact->value ? *fact->value : 0;
}

/* The log has newlines between the names of the ranges. NULL if there are none. */
static const char *format_ranges(struct facts facts, char text[MOST_FACT_BYTES])
{
    const struct fact *fact = facts_find(facts, FACT_RANGES);
    if (!fact || !fact->size || fact->size > MOST_FACT_BYTES)
        return NULL;
    const char *names = (const char *)fact->value;
    for (size_t i = 0; i < fact->size; i++)
        text[i] = (char)(!names[i] ? '\n' : names[i] == '\n' ? ' ' : names[i]);
    text[fact->size - 1] = '\0';
    return text;
}

static void keep_nodes(struct frames *frames, const struct nodes *nodes)
{
    for (size_t i = 0; nodes && i < nodes->count; i++)
        frames_keep(frames, stack_in(nodes->at[i].facts));
}

static void keep_submissions(struct frames *frames, const struct submission_list *list)
{
    const struct nodes *last_kept = NULL;
    const struct submission *each;
    TAILQ_FOREACH (each, &list->items, link) {
        frames_keep(frames, stack_in(each->facts));
        if (each->nodes && each->nodes != last_kept)
            keep_nodes(frames, last_kept = each->nodes);
    }
}

static void keep_context(struct frames *frames, const struct context *context)
{
    size_t cursor = 0;
    for (const struct stream *stream; (stream = table_next(&context->streams, &cursor));) {
        keep_submissions(frames, &stream->silent);
        keep_submissions(frames, &stream->printers);
        keep_submissions(frames, &stream->unflushed);
    }
    cursor = 0;
    for (const struct graph *graph; (graph = table_next(&context->grids.graphs, &cursor));)
        keep_nodes(frames, graph->nodes);
}

void add_stack_frame(struct output *output, const struct ledger *ledger,
                     const struct event_frame *event, struct span names)
{
    if (frames_need_collecting(&output->frames, event)) {
        const struct context *each;
        LIST_FOREACH (each, &ledger->contexts, link)
            keep_context(&output->frames, each);
        frames_collect(&output->frames, event);
    }
    frames_add(&output->frames, event, names);
}

static uint64_t note_stack(struct output *output, uint64_t id)
{
    if (!id)
        return 0;
    return frames_note(&output->frames, id, &output_texts(output)->log,
                       output_time(output, clock_now()));
}

static void note_caller(struct output *output, const char *id, struct facts call, struct facts node)
{
    char text[MOST_FACT_BYTES];
    const char *ranges = format_ranges(call, text);
    uint64_t stack = note_stack(output, stack_in(call));
    uint64_t capture = note_stack(output, stack_in(node));
    if (stack || capture || ranges)
        output_note(output, NOTE_CALLER,
                    FIELDS(field_text(KEY_ID, id), field_nonzero(KEY_FRAME, stack),
                           field_nonzero(KEY_CAPTURE, capture), field_text(KEY_RANGES, ranges)));
}

/* Every kind of fact reaches the log through this function. */
static void note_each_kind(struct output *output, const struct launch *launch)
{
    struct buffer text = {0};
    const char *id = launch_format_id(launch, &text);
    note_caller(output, id, launch->submission->facts, launch->node_facts);
    buffer_free(&text);
}

void note_facts(struct output *output, const struct launch *launch)
{
    if (output->may_drop_notes)
        frames_forget_notes(&output->frames);
    note_each_kind(output, launch);
}

void note_node_facts(struct output *output, struct submission *submission)
{
    size_t count = submission->nodes && !output->may_drop_notes ? submission_size(submission) : 0;
    for (size_t i = 0; i < count && i < MOST_NOTED_NODES; i++) {
        struct launch launch = submission_peek(submission, i);
        if (launch.node_facts.size && !launch.shape.is_disabled)
            note_each_kind(output, &launch);
    }
}

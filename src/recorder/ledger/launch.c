#include "launch.h"

#include <inttypes.h>
#include <stdlib.h>

void launch_counts_add(struct launch_counts *counts, const struct launch_shape *shape,
                       const struct kernel *kernel)
{
    if (shape->is_disabled)
        return;
    counts->all++;
    counts->printing += shape->printing != PRINTS_NEVER;
    counts->fifo += shape->printing == PRINTS_TO_FIFO && (!kernel || kernel->name->is_wanted);
    counts->uses_ring |= shape->printing == PRINTS_TO_RING;
    counts->may_use_fifo |= shape->printing == PRINTS_TO_FIFO || shape->printing == PRINTS_MAYBE;
}

static bool join_name_group(struct nodes *nodes, struct table *by_name, struct node *node)
{
    struct kernel_name *name = node->kernel->name;
    struct name_group *group = table_get(by_name, (uintptr_t)name);
    if (!group) {
        group = &nodes->groups[nodes->group_count++];
        group->name = name;
    }
    node->group = (size_t)(group - nodes->groups);
    node->rank = ++group->count;
    return table_put(by_name, (uintptr_t)name, group);
}

/* Takes one event_node and its facts off `rest`. NULL at the end, or if `facts_size` is invalid. */
static const struct event_node *take_description(struct span *rest)
{
    const struct event_node *node = (const void *)rest->data;
    if (rest->size < sizeof *node || rest->size - sizeof *node < node->facts_size ||
        node->facts_size % sizeof(uint64_t))
        return NULL;
    *rest = span_from(*rest, sizeof *node + node->facts_size);
    return node;
}

struct nodes *nodes_new(struct kernels *kernels, const struct graph_layout *layout,
                        struct span descriptions)
{
    size_t count = 0;
    struct span rest = descriptions;
    while (take_description(&rest))
        count++;
    size_t fact_bytes = descriptions.size - count * sizeof(struct event_node);
    struct nodes *nodes =
        rest.size ? NULL : malloc(sizeof *nodes + count * sizeof *nodes->at + fact_bytes);
    if (!nodes)
        return NULL;
    *nodes = (struct nodes){1, *layout, .groups = calloc(count + 1, sizeof *nodes->groups),
                            .count = count};
    struct table by_name = {0};
    bool is_whole = nodes->groups;
    char *facts = (char *)&nodes->at[count];
    for (size_t i = 0; is_whole && i < count; i++) {
        struct node *node = &nodes->at[i];
        const struct event_node *described = take_description(&descriptions);
        *node = (struct node){described->shape, kernels_find(kernels, described->shape.kernel),
                              .facts = {facts, described->facts_size}};
        facts = mempcpy(facts, described + 1, described->facts_size);
        launch_counts_add(&nodes->counts, &node->shape, node->kernel);
        if (node->kernel && !node->shape.is_disabled)
            is_whole = join_name_group(nodes, &by_name, node);
        if (is_whole && facts_bracket(node->facts))
            is_whole = table_put(&nodes->by_bracket, facts_bracket(node->facts), node);
    }
    table_free(&by_name, NULL);
    if (is_whole)
        return nodes;
    nodes_release(nodes);
    return NULL;
}

void nodes_release(struct nodes *nodes)
{
    if (!nodes || --nodes->holders)
        return;
    table_free(&nodes->by_bracket, NULL);
    free(nodes->groups);
    free(nodes);
}

/* Set in a placeholder's key in `submission.by_key`, which is a grid id, so that it differs from
 * every node's index. */
#define PLACEHOLDER_KEY (UINT64_C(1) << 63)

void list_append(struct submission_list *list, struct submission *submission)
{
    TAILQ_INSERT_TAIL(&list->items, submission, link);
    list->count++;
}

void list_remove(struct submission_list *list, struct submission *submission)
{
    TAILQ_REMOVE(&list->items, submission, link);
    list->count--;
}

struct submission *submission_new(struct nodes *nodes, struct facts facts)
{
    size_t groups = nodes ? nodes->group_count : 0;
    struct submission *submission =
        malloc(sizeof *submission + groups * sizeof(uint64_t) + facts.size);
    if (!submission)
        return NULL;
    *submission = (struct submission){
        .holders = 1, .state = SUBMISSION_OPEN, .launch.submission = submission, .nodes = nodes};
    STAILQ_INIT(&submission->launches);
    STAILQ_INSERT_TAIL(&submission->launches, &submission->launch, link);
    if (facts.size)
        submission->facts = (struct facts){
            memcpy(&submission->numbered_after[groups], facts.bytes, facts.size), facts.size};
    if (nodes)
        nodes->holders++;
    return submission;
}

struct submission *submission_hold(struct submission *submission)
{
    submission->holders++;
    return submission;
}

static void launch_free(void *launch)
{
    free(((struct launch *)launch)->id);
    free(launch);
}

void submission_release(struct submission *submission)
{
    if (--submission->holders)
        return;
    table_free(&submission->by_key, launch_free);
    nodes_release(submission->nodes);
    argument_set_release(submission->arguments);
    free(submission->launch.id);
    free(submission);
}

size_t submission_size(const struct submission *submission)
{
    return submission->nodes ? submission->nodes->count : 1;
}

struct launch submission_peek(struct submission *submission, size_t index)
{
    if (!submission->nodes)
        return submission->launch;
    const struct node *node = &submission->nodes->at[index];
    uint64_t after = node->rank ? submission->numbered_after[node->group] : UINT64_MAX;
    return (struct launch){submission, node->kernel, after == UINT64_MAX ? 0 : after + node->rank,
                           .shape = node->shape, .node_facts = node->facts};
}

void submission_add_arguments(struct submission *submission, struct facts arguments)
{
    if (arguments.size && !submission->arguments)
        submission->arguments = argument_set_of_one(arguments);
}

const struct fact *submission_arguments(const struct submission *submission, size_t index)
{
    return facts_find(submission->arguments ? argument_set_at(submission->arguments, index)
                                            : submission->facts,
                      FACT_ARGUMENTS);
}

static struct launch *keep(struct submission *replay, uint64_t key, struct launch described)
{
    struct launch *launch = malloc(sizeof *launch);
    if (!launch || !table_put(&replay->by_key, key, launch)) {
        free(launch);
        return NULL;
    }
    *launch = described;
    STAILQ_INSERT_TAIL(&replay->launches, launch, link);
    return launch;
}

struct launch *submission_launch(struct submission *submission, size_t index)
{
    if (!submission->nodes)
        return &submission->launch;
    struct launch *launch = table_get(&submission->by_key, index);
    return launch ? launch : keep(submission, index, submission_peek(submission, index));
}

struct launch *submission_placeholder(struct submission *replay, uint64_t grid_id,
                                      struct kernel *kernel, bool may_add)
{
    struct launch *launch = table_get(&replay->by_key, PLACEHOLDER_KEY | grid_id);
    if (launch || !may_add)
        return launch;
    return keep(replay, PLACEHOLDER_KEY | grid_id,
                (struct launch){replay, kernel, .shape.printing = PRINTS_TO_RING});
}

const char *launch_format_id(const struct launch *launch, struct buffer *text)
{
    buffer_clear(text);
    buffer_puts(text, launch && launch->kernel ? launch->kernel->name->text : "?");
    if (launch && launch->number)
        buffer_printf(text, "#%" PRIu64, launch->number);
    else
        buffer_puts(text, "#?");
    return *buffer_string(text) ? text->data : UNKNOWN_LAUNCH_ID;
}

const char *launch_id(struct launch *launch)
{
    if (launch && !launch->id) {
        struct buffer text = {0};
        if (launch_format_id(launch, &text) == text.data)
            launch->id = text.data;
        else
            buffer_free(&text);
    }
    return launch && launch->id ? launch->id : UNKNOWN_LAUNCH_ID;
}

/* Whether the launch came before the one in which --stop-at matched. The nodes of one replay, and
 * grids launched from the device, have no order, so those that had printed before the match count
 * as earlier. */
static bool precedes_stop(const struct launch *launch, uint64_t last_event)
{
    const struct submission *submission = launch->submission;
    if (submission->stream && last_event && submission->event != last_event)
        return submission->event < last_event;
    return launch->is_noted;
}

bool launch_is_wanted(const struct launch *launch)
{
    if (!launch || !launch->kernel)
        return true;
    const struct launch_filter *filter = launch->kernel->name->filter;
    return launch->kernel->name->is_wanted &&
           (!filter->numbers.count || !launch->number ||
            ranges_overlap(&filter->numbers, launch->number, launch->number)) &&
           (!filter->is_stopped || precedes_stop(launch, filter->last_event));
}

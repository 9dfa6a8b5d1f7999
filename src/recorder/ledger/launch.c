#include "launch.h"

#include <inttypes.h>
#include <stdlib.h>

/* Keeps the keys of stand-ins, which are grid ids, apart from those of nodes. */
#define STAND_IN_KEY (UINT64_C(1) << 63)

void list_append(struct submission_list *list, struct submission *submission)
{
    submission->next = NULL;
    submission->previous = list->last;
    *(list->last ? &list->last->next : &list->first) = submission;
    list->last = submission;
    list->count++;
}

void list_remove(struct submission_list *list, struct submission *submission)
{
    *(submission->previous ? &submission->previous->next : &list->first) = submission->next;
    *(submission->next ? &submission->next->previous : &list->last) = submission->previous;
    list->count--;
}

struct submission *submission_new(struct nodes *nodes, struct facts facts)
{
    size_t groups = nodes ? nodes->group_count : 0;
    struct submission *submission =
        malloc(sizeof *submission + groups * sizeof(uint64_t) + facts.size);
    if (!submission)
        return NULL;
    *submission = (struct submission){.holders = 1,
                                      .state = SUBMISSION_OPEN,
                                      .launch.submission = submission,
                                      .last_launch = &submission->launch,
                                      .nodes = nodes};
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

static struct launch *keep(struct submission *replay, uint64_t key, struct launch facts)
{
    struct launch *launch = malloc(sizeof *launch);
    if (!launch || !table_put(&replay->by_key, key, launch)) {
        free(launch);
        return NULL;
    }
    *launch = facts;
    return replay->last_launch = replay->last_launch->next = launch;
}

struct launch *submission_launch(struct submission *submission, size_t index)
{
    if (!submission->nodes)
        return &submission->launch;
    struct launch *launch = table_get(&submission->by_key, index);
    return launch ? launch : keep(submission, index, submission_peek(submission, index));
}

struct launch *submission_stand_in(struct submission *replay, uint64_t grid_id,
                                   struct kernel *kernel, bool may_add)
{
    struct launch *launch = table_get(&replay->by_key, STAND_IN_KEY | grid_id);
    if (launch || !may_add)
        return launch;
    return keep(replay, STAND_IN_KEY | grid_id,
                (struct launch){replay, kernel, .shape.printing = PRINTS_TO_RING});
}

void launch_spell(const struct launch *launch, struct buffer *out)
{
    buffer_puts(out, launch && launch->kernel ? launch->kernel->name->text : "?");
    if (launch && launch->number)
        buffer_printf(out, "#%" PRIu64, launch->number);
    else
        buffer_puts(out, "#?");
}

const char *launch_id(struct launch *launch)
{
    if (launch && !launch->id) {
        struct buffer text = {0};
        launch_spell(launch, &text);
        if (*buffer_string(&text))
            launch->id = text.data;
        else
            buffer_free(&text);
    }
    return launch && launch->id ? launch->id : "?#?";
}

/* The nodes of one graph, and grids that the device launched, have no order among themselves. Those
 * that had printed before the match count as earlier. */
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

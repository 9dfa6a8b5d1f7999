#include "allocations.h"

#include <search.h>
#include <stdlib.h>

struct allocation {
    uint64_t base, size;
    TAILQ_ENTRY(allocation) link; /* In `live` or `freed`. */
    uint64_t event;
    struct stream_place stream;
    enum memory_kind kind;
    uint32_t context;

    uint64_t ended; /* The event of the free, or of an allocation that took this one's place. */
    uint64_t gone;  /* The event by which the free is proved to have run; 0 until then. */
    uint64_t freed_time;
    bool is_freed; /* False if only another allocation has shown that this one ended. */
    enum free_order order;
    struct stream_place freed_in;
    uint64_t stream_ended; /* The event at which `freed_in` was destroyed, or 0. */
    struct free_queue *queue;
    TAILQ_ENTRY(allocation) queue_link;
};

/* One stream's frees, oldest first. It exists only while it has any. */
struct free_queue {
    struct stream_place stream;
    struct allocation_list frees;
};

static bool overlaps(const struct allocation *a, const struct allocation *b)
{
    return a->base - b->base < b->size || b->base - a->base < a->size;
}

/* Ranges that overlap count as equal, which is an order since those in the tree never do. */
static int by_address(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;
    return overlaps(a, b) ? 0 : a->base < b->base ? -1 : 1;
}

static struct allocation *find_live(const struct allocations *all, uint64_t address, uint64_t size)
{
    struct allocation wanted = {.base = address, .size = size};
    struct allocation *const *found = tfind(&wanted, &all->by_address, by_address);
    return found ? *found : NULL;
}

static uint64_t key_of(struct stream_place stream)
{
    return table_hash(&stream.key, sizeof stream.key, stream.context);
}

static bool is_same_stream(struct stream_place a, struct stream_place b)
{
    return a.context && a.context == b.context && a.key == b.key;
}

/* If memory runs out, the free is never proved to have run. */
static void enqueue(struct allocations *all, struct allocation *freed)
{
    struct free_queue *queue = table_ensure(&all->queued, key_of(freed->freed_in), sizeof *queue);
    if (!(freed->queue = queue))
        return;
    if (TAILQ_EMPTY(&queue->frees))
        TAILQ_INIT(&queue->frees);
    queue->stream = freed->freed_in;
    TAILQ_INSERT_TAIL(&queue->frees, freed, queue_link);
}

/* Returns whether that leaves the queue empty. */
static bool dequeue(struct allocation *freed)
{
    struct free_queue *queue = freed->queue;
    TAILQ_REMOVE(&queue->frees, freed, queue_link);
    freed->queue = NULL;
    return TAILQ_EMPTY(&queue->frees);
}

static void forget_oldest_freed(struct allocations *all)
{
    struct allocation *oldest = TAILQ_FIRST(&all->freed);
    if (oldest->queue && dequeue(oldest))
        free(table_remove(&all->queued, key_of(oldest->freed_in)));
    TAILQ_REMOVE(&all->freed, oldest, link);
    all->freed_count--;
    free(oldest);
}

static void end(struct allocations *all, struct allocation *allocation, uint64_t number)
{
    tdelete(allocation, &all->by_address, by_address);
    TAILQ_REMOVE(&all->live, allocation, link);
    all->live_count--;
    allocation->ended = number;
    if (all->freed_count == MOST_FREED)
        forget_oldest_freed(all);
    if (!all->freed_count++)
        TAILQ_INIT(&all->freed);
    TAILQ_INSERT_TAIL(&all->freed, allocation, link);
}

void allocations_add(struct allocations *all, const struct event_allocation *event, uint64_t number)
{
    if (!event->address || !event->size || event->size > ~event->address ||
        event->kind >= MEMORY_KINDS)
        return;
    for (struct allocation *old; (old = find_live(all, event->address, event->size));) {
        /* A program may ask again and again for the address of a variable. */
        if (event->kind > MEMORY_GRAPH && old->kind == event->kind && old->base == event->address &&
            old->size == event->size)
            return;
        end(all, old, number);
    }
    if (all->live_count == MOST_LIVE)
        end(all, TAILQ_FIRST(&all->live), number);
    struct allocation *added = malloc(sizeof *added);
    if (added)
        *added = (struct allocation){event->address,          event->size,         .event = number,
                                     .stream = event->stream, .kind = event->kind, event->context};
    if (!added || !tsearch(added, &all->by_address, by_address)) {
        free(added);
        all->has_gaps = true;
        return;
    }
    if (!all->live_count++)
        TAILQ_INIT(&all->live);
    TAILQ_INSERT_TAIL(&all->live, added, link);
    if (!all->lowest || added->base < all->lowest)
        all->lowest = added->base;
    if (added->base + added->size > all->highest)
        all->highest = added->base + added->size;
}

static void free_one(struct allocations *all, struct allocation *freed,
                     const struct event_free *event, uint64_t number)
{
    end(all, freed, number);
    freed->is_freed = true;
    freed->freed_time = event->time;
    freed->freed_in = event->stream;
    freed->order =
        event->order == FREE_AFTER_WORK && freed->kind == MEMORY_POOL ? FREE_AT_ONCE : event->order;
    if (freed->order == FREE_IN_STREAM)
        enqueue(all, freed);
    else
        freed->gone = number;
}

/* The live allocation with the lowest address in the range, or NULL. */
static struct allocation *find_first(const struct allocations *all, uint64_t start, uint64_t stop)
{
    struct allocation *first = NULL;
    for (struct allocation *each; start < stop && (each = find_live(all, start, stop - start));
         stop = each->base)
        first = each;
    return first;
}

void allocations_free(struct allocations *all, const struct event_free *event, uint64_t number)
{
    uint64_t start = event->address, stop = start + event->size;
    for (struct allocation *each; (each = find_first(all, start, stop));) {
        start = each->base + each->size;
        if (each->event > event->begun || each->kind >= MEMORY_GRAPH)
            continue;
        /* What is left of a mapping that was unmapped in part must not pass for freed. */
        if (each->base < event->address || (each->kind == MEMORY_MAPPED && start > stop))
            end(all, each, number);
        else
            free_one(all, each, event, number);
    }
}

/* Proves the queue's frees through event `through`, and returns whether none is left. */
static bool settle(struct free_queue *queue, uint64_t through, uint64_t number)
{
    for (struct allocation *first; (first = TAILQ_FIRST(&queue->frees)) && first->ended <= through;
         dequeue(first))
        first->gone = number;
    return TAILQ_EMPTY(&queue->frees);
}

void allocations_sync(struct allocations *all, const struct event_sync *event, uint64_t number)
{
    if (!all->queued.count)
        return;
    uint64_t key = key_of((struct stream_place){event->context, event->stream});
    struct free_queue *queue = table_get(&all->queued, key);
    if (event->scope == SYNC_STREAM && queue && settle(queue, event->through, number))
        free(table_remove(&all->queued, key));
    size_t cursor = 0;
    while (event->scope == SYNC_CONTEXT && (queue = table_next(&all->queued, &cursor)))
        if (queue->stream.context == event->context && settle(queue, event->through, number))
            free(table_remove_current(&all->queued, &cursor));
}

/* The driver may give the handle to a new stream, whose order and waits prove nothing about these
 * frees. */
void allocations_end_stream(struct allocations *all, struct stream_place stream, uint64_t number)
{
    struct free_queue *queue = table_remove(&all->queued, key_of(stream));
    for (struct allocation *first; queue && (first = TAILQ_FIRST(&queue->frees)); dequeue(first))
        first->stream_ended = number;
    free(queue);
}

void allocations_end_context(struct allocations *all, uint32_t context, uint64_t number,
                             uint64_t time)
{
    for (struct allocation *each = TAILQ_FIRST(&all->live), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->context == context)
            free_one(all, each, &(struct event_free){.time = time}, number);
    }
}

void allocations_clear(struct allocations *all)
{
    while (all->live_count)
        end(all, TAILQ_FIRST(&all->live), 0);
    for (struct allocation *each = TAILQ_FIRST(&all->freed), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    table_free(&all->queued, free);
    *all = (struct allocations){0};
}

static enum memory_state state_of(const struct allocation *allocation,
                                  const struct launch_moment *launch)
{
    if (!allocation->is_freed)
        return STATE_LIVE;
    bool is_in_order = allocation->order == FREE_IN_STREAM &&
                       is_same_stream(allocation->freed_in, launch->stream) &&
                       (!allocation->stream_ended || allocation->stream_ended > launch->posted);
    if (allocation->ended > launch->begun)
        return is_in_order || allocation->order == FREE_AFTER_WORK ? STATE_LIVE : STATE_FREED_LATER;
    return is_in_order || (allocation->gone && allocation->gone <= launch->begun)
               ? STATE_FREED
               : STATE_FREE_QUEUED;
}

/* Whether an allocation that was made after the launch call can have been there when it ran. */
static bool may_overtake(const struct allocation *later, const struct launch_moment *launch)
{
    return !is_same_stream(later->stream, launch->stream);
}

/* The allocations that hold one address follow each other, so `freed` has them in order. */
struct memory_place allocations_find(const struct allocations *all, uint64_t address, uint64_t size,
                                     const struct launch_moment *launch)
{
    if (all->has_gaps || address >= all->highest || address + size <= all->lowest)
        return (struct memory_place){0};
    const struct allocation wanted = {.base = address, .size = size};
    const struct allocation *found = find_live(all, address, size);
    bool is_reused = false;
    if (!found || found->event > launch->posted) {
        is_reused = found && may_overtake(found, launch);
        for (found = all->freed_count ? TAILQ_LAST(&all->freed, allocation_list) : NULL; found;
             found = TAILQ_PREV(found, allocation_list, link)) {
            if (!overlaps(found, &wanted))
                continue;
            if (found->event <= launch->posted)
                break;
            is_reused |= may_overtake(found, launch);
        }
    }
    if (!found || (found->ended && !found->is_freed && found->ended <= launch->posted))
        return (struct memory_place){0};
    enum memory_state state = state_of(found, launch);
    return (struct memory_place){found->base, found->size, found->kind,
                                 state == STATE_FREED && is_reused ? STATE_REUSED : state,
                                 found->freed_time};
}

#include "readable.h"

#include <search.h>
#include <stdlib.h>

#include "shim/session/session.h"

struct known_range {
    uint64_t start, end;
    enum memory_kind kind;
    bool is_freed;
    bool was_found;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *ranges; /* A tree of tsearch(), whose ranges do not overlap. */

static int by_overlap(const void *left, const void *right)
{
    const struct known_range *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static struct known_range *find_overlap(uint64_t start, uint64_t end)
{
    struct known_range **found =
        tfind(&(struct known_range){start, .end = end}, &ranges, by_overlap);
    return found ? *found : NULL;
}

static void forget(struct known_range *range)
{
    tdelete(range, &ranges, by_overlap);
    free(range);
}

/* A range that memory does not suffice for stays unknown, and so is not read. */
void readable_note_allocation(enum memory_kind kind, uint64_t address, uint64_t size)
{
    if (!size)
        return;
    pthread_mutex_lock(&lock);
    for (struct known_range *old; (old = find_overlap(address, address + size));)
        forget(old);
    struct known_range *range = malloc(sizeof *range);
    if (range)
        *range = (struct known_range){address, address + size, .kind = kind};
    if (!range || !tsearch(range, &ranges, by_overlap)) {
        free(range);
        session_note_no_memory();
    }
    pthread_mutex_unlock(&lock);
}

/* Memory that is no longer pinned is ordinary host memory, and not freed GPU memory. */
bool readable_note_free(uint64_t address, uint64_t size)
{
    bool was_found = false;
    struct known_range *range;
    pthread_mutex_lock(&lock);
    for (uint64_t at = address;
         at - address < size && (range = find_overlap(at, at + 1)) && range->start == at;) {
        at = range->end;
        was_found |= range->was_found;
        range->is_freed = true;
        if (range->kind == MEMORY_PINNED || range->kind == MEMORY_REGISTERED)
            forget(range);
    }
    pthread_mutex_unlock(&lock);
    return was_found;
}

bool readable_was_found(uint64_t address, uint64_t size)
{
    bool was_found = false;
    const struct known_range *range;
    pthread_mutex_lock(&lock);
    for (uint64_t at = address; at - address < size && (range = find_overlap(at, at + 1));
         at = range->end)
        was_found |= range->was_found;
    pthread_mutex_unlock(&lock);
    return was_found;
}

static bool may_read_mapping(const struct cuda_context *context, uint64_t address)
{
    enum { LOCATION_DEVICE = 1, MAY_READ = 1 };
    unsigned long long access = 0;
    return !driver.cuMemGetAccess(&access, (int[]){LOCATION_DEVICE, context->device}, address) &&
           access & MAY_READ;
}

static enum buffer_notice find_obstacle(const struct cuda_context *context,
                                        const struct known_range *range, uint64_t address,
                                        enum reading reading)
{
    /* Registered memory can have another address on the GPU. */
    if (!range || range->kind == MEMORY_REGISTERED)
        return address ? NOTICE_HOST : NOTICE_NULL;
    if (range->is_freed)
        return NOTICE_FREED;
    /* A graph's memory exists only while that graph runs, between two of its nodes. */
    if (range->kind == MEMORY_GRAPH)
        return reading == READING_IN_GRAPH ? NOTICE_NONE : NOTICE_UNFOLLOWED;
    if (range->kind > MEMORY_GRAPH && reading != READING_NOW)
        return NOTICE_UNFOLLOWED;
    if (range->kind == MEMORY_MAPPED)
        return may_read_mapping(context, address) ? NOTICE_NONE : NOTICE_ELSEWHERE;
    /* The end of a context or a module frees memory with no call for each allocation. */
    struct pointer_attributes attributes = pointer_attributes_of(address);
    if (!attributes.is_known)
        return NOTICE_FREED;
    bool is_own = attributes.holder ? attributes.holder == context->owner->handle
                                    : attributes.device == context->device;
    return is_own || (attributes.is_host_visible && reading == READING_NOW) ? NOTICE_NONE
                                                                            : NOTICE_ELSEWHERE;
}

static struct readable find_readable(const struct cuda_context *context, uint64_t address,
                                     uint64_t size, enum reading reading)
{
    struct known_range *range = address + 1 ? find_overlap(address, address + 1) : NULL;
    struct readable found = {.notice = find_obstacle(context, range, address, reading)};
    if (!range || found.notice)
        return found;
    found.base = range->start;
    found.is_host_visible = range->kind == MEMORY_MANAGED || range->kind == MEMORY_PINNED;
    found.needs_lease = reading != READING_NOW && range->kind != MEMORY_GRAPH;
    range->was_found = true;
    /* PyTorch's expandable segments put one tensor in several mappings. */
    for (struct known_range *next; range->kind == MEMORY_MAPPED && range->end - address < size &&
                                   (next = find_overlap(range->end, range->end + 1)) &&
                                   next->kind == MEMORY_MAPPED &&
                                   !find_obstacle(context, next, next->start, reading);)
        (range = next)->was_found = true;
    found.size = range->end - address < size ? range->end - address : size;
    found.notice = found.size < size ? NOTICE_CUT : NOTICE_NONE;
    return found;
}

struct readable readable_find(const struct cuda_context *context, uint64_t address, uint64_t size,
                              enum reading reading)
{
    pthread_mutex_lock(&lock);
    struct readable found = find_readable(context, address, size, reading);
    pthread_mutex_unlock(&lock);
    return found;
}

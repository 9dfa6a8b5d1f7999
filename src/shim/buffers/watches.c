#include "watches.h"

#include "shim/context/rings.h"
#include "shim/session/session.h"

/* Each watch adds a kernel to every launch. */
enum { MOST_WATCHES = 64 };

/* Rises with each piece of work that may have written to a buffer unchecked. */
static _Atomic uint64_t doubts = 1;
static atomic_bool has_exported_memory, has_mapped_memory;

void watches_note_unchecked_work(void)
{
    doubts++;
}

void watches_note_export(void)
{
    has_exported_memory = true;
}

void watches_note_mapping(void)
{
    has_mapped_memory = true;
}

/* Memory of cuMemMap can be mapped at a second address too. The driver gives it no context, and
 * nor a pool's, which is taken for it in a process that has both. */
static bool may_have_alias(uint64_t address)
{
    if (!has_mapped_memory)
        return false;
    struct pointer_attributes memory = pointer_attributes_of(address);
    return memory.is_known && !memory.holder;
}

uint32_t watches_add(struct buffer_kernels *kernels, struct buffer_request request,
                     struct special_bits special, struct readable readable, uint32_t spec_number)
{
    request.special = special;
    if (kernels->watches.count == MOST_WATCHES || !vector_reserve(&kernels->watches, 1) ||
        driver.cuMemAlloc_v2(&request.watch_memory,
                             sizeof(struct warp_firsts) + whole_words(readable.size)))
        return 0;
    if (!lease_begin(kernels,
                     (struct lease){0, readable.base, request.address, readable.size, true},
                     &request)) {
        driver.cuMemFree_v2(request.watch_memory);
        return 0;
    }
    vector_push(&kernels->watches, (struct watch){request, spec_number, readable.is_host_visible,
                                                  .may_have_alias = may_have_alias(request.address),
                                                  .has_earlier_work = true});
    return (uint32_t)request.lease;
}

static bool lease_overlaps(const struct lease *lease, uint64_t address, uint64_t size)
{
    return address < lease->address + lease->size && lease->address < address + size;
}

bool watches_may_overlap(const struct buffer_kernels *kernels, uint64_t address, uint64_t size)
{
    VECTOR_EACH (watch, &kernels->watches)
        if (watch->may_have_alias && may_have_alias(address))
            return true;
    VECTOR_EACH (lease, &kernels->leases)
        if (lease->id && lease->is_of_watch && lease_overlaps(lease, address, size))
            return true;
    return false;
}

/* Checks */

static bool check(struct buffer_request request, const struct check_place *place, bool is_ahead)
{
    request.bracket = place->bracket;
    request.is_earlier = is_ahead;
    return buffer_kernels_launch(place->kernels, place->kernels->check, request, place->stream);
}

/* A program may update a graph from a later capture, which the driver allows only if both have the
 * same nodes. So a spec whose watch has not begun, or has ended, gets a node that does nothing. */
static void pad_capture(const struct check_place *place, bool is_ahead)
{
    size_t missing = place->is_captured ? place->watch_specs : 0;
    VECTOR_EACH (watch, &place->kernels->watches)
        missing -= missing && watch->spec_number;
    while (missing--)
        check((struct buffer_request){0}, place, is_ahead);
}

/* The check behind the last bracket mostly serves as this one's first. It cannot in a graph, which
 * may be replayed after any work, nor where the host or another GPU may have written since. */
void watches_check_ahead(const struct check_place *place)
{
    VECTOR_EACH (watch, &place->kernels->watches) {
        if (watch->has_earlier_work && !open_captures)
            watch->has_earlier_work = driver.cuCtxSynchronize() != CUDA_SUCCESS;
        uint64_t now = doubts;
        bool is_fresh = !place->is_captured && watch->fresh_at == now && !watch->is_host_visible &&
                        !watch->has_earlier_work && !has_exported_memory && contexts_only();
        if (!is_fresh && check(watch->request, place, true) && !place->is_captured)
            watch->fresh_at = now;
    }
    pad_capture(place, true);
}

void watches_check_behind(const struct check_place *place)
{
    VECTOR_EACH (watch, &place->kernels->watches)
        if (!check(watch->request, place, false))
            watch->fresh_at = 0;
    pad_capture(place, false);
}

/* Checks the buffers outside any bracket, and waits for that. At a watch's start this fills its
 * shadow, and at its end it finds what was written after the last launch. */
static void check_now(struct buffer_kernels *kernels)
{
    CUstream own = kernels->ring->stream;
    struct event_chain *chain = chain_join(kernels, own, false);
    doubts++;
    watches_check_ahead(&(struct check_place){kernels, .stream = own});
    chain_extend(chain, own);
    chain_await(&kernels->running);
}

/* Ending leases */

/* A free waits for the whole context, which would spoil an open capture. The shadow then stays
 * until the context ends. */
static void forget_watch(struct buffer_kernels *kernels, uint32_t lease)
{
    VECTOR_EACH (watch, &kernels->watches) {
        if (watch->request.lease != lease)
            continue;
        struct channel *channel = session_channel();
        if (channel)
            channel->freed_watches |= 1U << watch->spec_number;
        if (!open_captures)
            driver.cuMemFree_v2(watch->request.watch_memory);
        const struct watch *last = kernels->watches.items + --kernels->watches.count;
        memmove(watch, watch + 1, (size_t)(last - watch) * sizeof *watch);
        return;
    }
}

/* What ends leases: a free of `size` bytes at `address`, or the end of the one with this `id`. */
struct lease_ending {
    uint64_t address, size;
    uint32_t id;
    const CUdevice *device; /* If not NULL, the leases of other GPUs go on. */
};

static bool is_ended_by(const struct lease *lease, struct lease_ending ending)
{
    if (!lease->id || ending.id)
        return ending.id && lease->id == ending.id;
    return ending.size == 1 ? ending.address == lease->base
                            : lease_overlaps(lease, ending.address, ending.size);
}

static void end_leases(struct lease_ending ending, bool awaits_chains)
{
    for (struct buffer_kernels *kernels = NULL; (kernels = buffer_kernels_next(kernels));) {
        struct cuda_context *context = kernels->life.context;
        if ((ending.device && *ending.device != context->device) || !context_hold(context))
            continue;
        pthread_mutex_lock(&kernels->lock);
        struct saved_context saved = driver_enter(context->handle);
        VECTOR_EACH (lease, &kernels->leases) {
            uint32_t id = lease->id;
            if (is_ended_by(lease, ending) && !context_life_is_over(kernels->life)) {
                if (lease->is_of_watch)
                    check_now(kernels);
                lease_end(kernels, lease);
                forget_watch(kernels, id);
            }
        }
        if (awaits_chains && !context_life_is_over(kernels->life))
            chain_await(&kernels->running);
        driver_leave(saved);
        pthread_mutex_unlock(&kernels->lock);
        context_release(context);
    }
}

static atomic_size_t python_watches;

/* A launch need not touch the memory behind each of its pointers, so the application may rightly
 * free it while a kernel of ours has yet to print it. */
void watches_note_free(uint64_t address, uint64_t size, bool is_captured)
{
    bool was_read = readable_note_free(address, size);
    if (!is_captured && (was_read || python_watches))
        end_leases((struct lease_ending){address, .size = size}, was_read);
}

void watches_note_closing(uint64_t address, uint64_t size, CUdevice device)
{
    bool was_read = readable_was_found(address, size);
    if (was_read || python_watches)
        end_leases((struct lease_ending){address, size, .device = &device}, was_read);
}

/* cuscribe.watch() */

static struct cuda_context *hold_context_of(const struct pointer_attributes *attributes)
{
    HOLD_EACH_CONTEXT (each, WITHOUT_GREEN)
        if (attributes->holder ? each->handle == attributes->holder
                               : each->device == attributes->device)
            return each;
    return NULL;
}

const char *watch_begin(uint64_t address, const char *label, const char *shape_text, uint32_t *id)
{
    struct buffer_shape shape;
    const char *expected = shape_parse(shape_text, true, &shape);
    if (expected)
        return expected;
    const struct element_type *type = shape_type(&shape);
    struct pointer_attributes attributes = pointer_attributes_of(address);
    struct readable readable = {.base = attributes.base,
                                .size = (uint64_t)shape.count * type->size,
                                .is_host_visible = attributes.is_host_visible};
    struct buffer_request request = buffer_request_for(address, &shape, &readable);
    if (request.notice)
        return "an address that is a multiple of the element's size";
    /* The driver's range is that of one allocation only for memory that a context holds. */
    if (attributes.holder && readable.size > attributes.base + attributes.size - address)
        return "a shape that lies within its allocation";
    struct cuda_context *context = attributes.is_known ? hold_context_of(&attributes) : NULL;
    if (!context)
        return "memory on a GPU that this process uses";
    struct buffer_kernels *kernels = buffer_kernels_of(context);
    *id = 0;
    if (kernels && (request.buffer = buffer_describe(label, "", "watch:0", &shape))) {
        pthread_mutex_lock(&kernels->lock);
        struct saved_context saved = driver_enter(context->handle);
        *id = watches_add(kernels, request, type->special, readable, 0);
        python_watches += *id != 0;
        if (*id)
            check_now(kernels);
        driver_leave(saved);
        pthread_mutex_unlock(&kernels->lock);
    }
    context_release(context);
    return *id       ? NULL
           : kernels ? "room on the GPU for a copy, and at most 64 watches at once"
                     : "a GPU on which cuscribe's kernels can be loaded";
}

void watch_end(uint32_t id)
{
    end_leases((struct lease_ending){.id = id}, false);
    python_watches--;
}

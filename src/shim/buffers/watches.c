#include "watches.h"

#include "shim/context/streams.h"

/* Each watch adds a kernel to every launch. */
enum { MOST_WATCHES = 64 };

struct watch {
    struct context_life life;
    struct buffer_request request;
    bool is_host_visible;
    /* Nothing that we know of can have written to the buffer since its last check was queued. */
    bool is_shadow_fresh;
    /* Work that was queued before the watch began, and so is in no chain, may still be running. */
    bool has_earlier_work;
};

static VECTOR(struct watch) watches;

static void drop(struct watch *watch)
{
    struct watch *end = watches.items + --watches.count;
    memmove(watch, watch + 1, (size_t)(end - watch) * sizeof *watch);
}

static bool is_in(const struct watch *watch, const struct buffer_kernels *kernels)
{
    return watch->life.context == kernels->life.context &&
           watch->life.number == kernels->life.number;
}

bool watches_add(struct buffer_kernels *kernels, struct buffer_request *request,
                 struct special_bits special, struct readable readable)
{
    for (size_t i = watches.count; i--;)
        if (context_life_is_over(watches.items[i].life))
            drop(&watches.items[i]);
    request->special = special;
    if (watches.count == MOST_WATCHES || !vector_reserve(&watches, 1) ||
        driver.cuMemAlloc_v2(&request->watch_memory,
                             sizeof(struct warp_firsts) + whole_words(readable.size)))
        return false;
    if (!lease_begin(kernels,
                     (struct lease){0, readable.base, request->address, readable.size, true},
                     request)) {
        driver.cuMemFree_v2(request->watch_memory);
        return false;
    }
    return vector_push(&watches, (struct watch){kernels->life, *request, readable.is_host_visible,
                                                .has_earlier_work = true});
}

/* A free waits for the whole context, which would spoil an open capture. The shadow then stays
 * until the context ends. */
void watches_remove(uint32_t lease)
{
    VECTOR_EACH (watch, &watches) {
        if (watch->request.lease != lease)
            continue;
        if (!open_captures)
            driver.cuMemFree_v2(watch->request.watch_memory);
        drop(watch);
        return;
    }
}

bool watches_exist_in(const struct buffer_kernels *kernels)
{
    VECTOR_EACH (watch, &watches)
        if (is_in(watch, kernels))
            return true;
    return false;
}

void watches_doubt_shadows(void)
{
    VECTOR_EACH (watch, &watches)
        watch->is_shadow_fresh = false;
}

static bool check(const struct watch *watch, const struct check_place *place, bool is_ahead)
{
    struct buffer_request request = watch->request;
    request.bracket = place->bracket;
    request.is_earlier = is_ahead;
    return buffer_kernels_launch(place->kernels, place->kernels->check, request, place->stream);
}

/* The check behind the last bracket mostly serves as this one's first. It cannot in a graph, which
 * may be replayed after any work, nor where the host or another GPU may have written since. */
void watches_check_ahead(const struct check_place *place)
{
    VECTOR_EACH (watch, &watches) {
        if (!is_in(watch, place->kernels))
            continue;
        if (watch->has_earlier_work && !open_captures)
            watch->has_earlier_work = driver.cuCtxSynchronize() != CUDA_SUCCESS;
        if (place->is_captured || !watch->is_shadow_fresh || watch->is_host_visible ||
            watch->has_earlier_work || !contexts_only())
            check(watch, place, true);
    }
}

void watches_check_behind(const struct check_place *place)
{
    VECTOR_EACH (watch, &watches) {
        if (!is_in(watch, place->kernels))
            continue;
        bool is_queued = check(watch, place, false);
        if (!place->is_captured)
            watch->is_shadow_fresh = is_queued;
    }
}

#include "brackets.h"

#include <stdio.h>

#include "shim/context/rings.h"
#include "shim/hot.h"
#include "shim/progress/sync.h"
#include "shim/session/echo.h"

HOT_DATA atomic_bool are_buffers_wanted;

/* A copy of the options' specs. A watch's spec is used up once it has its buffer. */
static struct buffer_specs specs;
static size_t watch_specs;
static atomic_bool is_used_up[MOST_SPECS];

void brackets_start(const struct options *options)
{
    specs = options->buffers;
    for (size_t i = 0; i < specs.count; i++)
        watch_specs += specs.at[i].is_watch;
    if (specs.count)
        are_buffers_wanted = true;
}

void brackets_prepare(struct cuda_context *context)
{
    if (specs.count && context)
        buffer_kernels_of(context);
}

void brackets_note_allocation(enum memory_kind kind, uint64_t address, uint64_t size)
{
    if (specs.count)
        readable_note_allocation(kind, address, size);
}

/* Which specs a kernel has an argument for */

struct kernel_matches {
    bool has_any;
    struct spec_match of_spec[]; /* Left out unless `has_any`. */
};

static const struct kernel_matches *ask_for_matches(struct table *known, uint64_t key,
                                                    struct event_match_specs event)
{
    const struct channel *channel = session_channel();
    if (!channel || !echo_await(POST(EVENT_MATCH_SPECS, &event), ECHO_NONE))
        return NULL;
    size_t size = 0;
    for (size_t i = 0; i < specs.count; i++)
        size = channel->spec_matches[i].is_match ? specs.count * sizeof(struct spec_match) : size;
    struct kernel_matches *matches = table_ensure(known, key, sizeof *matches + size);
    if (matches) {
        matches->has_any = size;
        memcpy(matches->of_spec, channel->spec_matches, size);
    } else {
        session_note_no_memory();
    }
    return matches;
}

/* NULL unless a spec that is not used up matches the launch. The recorder is asked once for each
 * kernel, since demangling and Triton's cache are its business. */
static const struct kernel_matches *matches_of(const struct bracketed_work *work)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table known;
    if (!specs.count || !work->kernel)
        return NULL;
    if (!work->layout) {
        if (!session_is_exiting() && sync_ask_for_fault(work->context->owner) == CUDA_SUCCESS)
            session_note_missed(
                "a launch's parameters could not be had for --print-arg or --watch");
        return NULL;
    }
    struct event_match_specs event = {work->kernel, work->layout->id};
    uint64_t key = table_hash(&event, sizeof event, 0);
    pthread_mutex_lock(&lock);
    const struct kernel_matches *matches = table_get(&known, key);
    if (!matches)
        matches = ask_for_matches(&known, key, event);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; matches && matches->has_any && i < specs.count; i++)
        if (matches->of_spec[i].is_match && !is_used_up[i])
            return matches;
    return NULL;
}

/* Opening a bracket */

struct print_plan {
    struct buffer_request ahead, behind; /* One whose `buffer` is 0 is not queued. */
};

struct bracket {
    struct check_place place;
    CUcontext context;
    uint64_t kernel;
    struct event_chain *chain;
    size_t print_count, pointer_count;
    struct print_plan prints[MOST_SPECS];
    struct printed_pointer pointers[MOST_SPECS];
};

static void queue_print(const struct check_place *place, struct buffer_request request,
                        bool is_ahead)
{
    request.bracket = place->bracket;
    request.is_earlier = is_ahead;
    if (request.buffer)
        buffer_kernels_launch(place->kernels, place->kernels->print, request, place->stream);
}

static void refuse(struct buffer_request *request, enum buffer_notice notice)
{
    request->count = 0;
    request->notice = notice;
}

/* A spec whose pointer cannot be watched is tried again at its next launch, with no further notice.
 * A notice must not repeat, so it stays out of a capture, and then names no launch. */
static void plan_watch(struct bracket *bracket, const struct buffer_spec *spec,
                       struct buffer_request request, struct readable readable)
{
    static atomic_bool has_failed[MOST_SPECS];
    size_t index = (size_t)(spec - specs.at);
    struct buffer_kernels *kernels = bracket->place.kernels;
    if (request.count && request.buffer &&
        !watches_add(kernels, request, shape_type(&spec->shape)->special, readable, spec->number))
        refuse(&request, NOTICE_NO_ROOM);
    is_used_up[index] = request.count;
    if (!request.count && atomic_exchange(&has_failed[index], true))
        return;
    request.is_notice_only = true;
    if (request.notice && bracket->place.is_captured)
        queue_print(&(struct check_place){kernels, .stream = kernels->ring->stream}, request, true);
    else if (request.notice)
        bracket->prints[bracket->print_count++] = (struct print_plan){.ahead = request};
}

/* The kernel behind the launch is queued even with nothing to print, so that all captures of one
 * launch have the same nodes. */
static void plan_print(struct bracket *bracket, struct buffer_request request,
                       uint32_t buffer_behind, struct readable readable)
{
    struct lease lease = {0, readable.base, request.address, readable.size, false};
    if (request.count && readable.needs_lease &&
        !lease_begin(bracket->place.kernels, lease, &request))
        refuse(&request, NOTICE_NO_ROOM);
    struct print_plan plan = {request, request};
    plan.behind.buffer = buffer_behind;
    if (!request.count)
        refuse(&plan.behind, NOTICE_NONE);
    bracket->prints[bracket->print_count++] = plan;
}

static void plan_buffer(struct bracket *bracket, const struct bracketed_work *work,
                        const struct buffer_spec *spec, const char *label, const uint64_t *address)
{
    enum reading reading = spec->is_watch      ? READING_UNTIL_FREED
                           : work->is_captured ? READING_IN_GRAPH
                                               : READING_NOW;
    uint64_t size = (uint64_t)spec->shape.count * shape_type(&spec->shape)->size;
    struct readable readable = address ? readable_find(work->context, *address, size, reading)
                                       : (struct readable){.notice = NOTICE_UNREADABLE};
    struct buffer_request request =
        buffer_request_for(address ? *address : 0, &spec->shape, &readable);
    char site[EVENT_SITE_SIZE];
    snprintf(site, sizeof site, "%s:%u", spec->is_watch ? "watch" : "print-arg", spec->number);
    request.buffer = buffer_describe(label, spec->is_watch ? "" : ".in", site, &spec->shape);
    if (spec->is_watch)
        plan_watch(bracket, spec, request, readable);
    else
        plan_print(bracket, request, buffer_describe(label, ".out", site, &spec->shape), readable);
}

/* Where in an argument_block's words the spec's pointer lies, in bytes. */
static uint32_t place_of_pointer(const struct parameter_layout *layout, uint32_t argument,
                                 uint32_t offset)
{
    for (uint32_t i = 0; i < argument && i < layout->kept_count; i++)
        offset += (uint32_t)whole_words(layout->parameters[i].size);
    return argument < layout->kept_count ? offset : MOST_ARGUMENT_BYTES;
}

static void plan_buffers(struct bracket *bracket, const struct bracketed_work *work,
                         const struct kernel_matches *matches)
{
    struct fact_builder facts;
    facts.size = 0;
    arguments_add_unchecked(&facts, work->layout, work->arguments, 0);
    const struct fact *arguments = facts_find(facts_built(&facts), FACT_ARGUMENTS);
    for (size_t i = 0; i < specs.count; i++) {
        const struct buffer_spec *spec = &specs.at[i];
        const struct spec_match *match = &matches->of_spec[i];
        if (!match->is_match || atomic_exchange(&is_used_up[i], spec->is_watch))
            continue;
        struct printed_pointer pointer = {
            .at = place_of_pointer(work->layout, match->argument, spec->offset)};
        bool is_read = arguments_read_word(arguments, pointer.at, &pointer.value);
        plan_buffer(bracket, work, spec, match->label, is_read ? &pointer.value : NULL);
        if (is_read && !spec->is_watch)
            bracket->pointers[bracket->pointer_count++] = pointer;
    }
}

/* Under capture the answer must not depend on addresses, or on whether a spec's watch has begun;
 * see pad_capture(). */
static bool needs_checks(const struct buffer_kernels *kernels, const struct bracketed_work *work)
{
    if (work->is_captured)
        return watch_specs || kernels->watches.count;
    if (work->written.size)
        return watches_may_overlap(kernels, work->written.address, work->written.size);
    return kernels->watches.count || (work->may_have_our_nodes && has_leases(kernels));
}

struct bracket *bracket_open(const struct bracketed_work *work)
{
    static _Atomic uint32_t last_id;
    if (!work->context || work->context->owner->has_faulted)
        return NULL;
    const struct kernel_matches *matches = matches_of(work);
    struct buffer_kernels *kernels =
        matches ? buffer_kernels_of(work->context) : buffer_kernels_known(work->context);
    if (!kernels)
        return NULL;
    pthread_mutex_lock(&kernels->lock);
    bool is_needed = matches || needs_checks(kernels, work);
    struct bracket *bracket = is_needed ? malloc(sizeof *bracket) : NULL;
    if (!bracket) {
        pthread_mutex_unlock(&kernels->lock);
        if (is_needed) {
            watches_note_unchecked_work();
            session_note_no_memory();
        }
        return NULL;
    }
    bracket->place = (struct check_place){kernels, work->stream, last_id++ % UINT32_MAX + 1,
                                          work->is_captured, watch_specs};
    bracket->context = work->context->handle;
    bracket->kernel = work->kernel;
    bracket->print_count = bracket->pointer_count = 0;
    struct saved_context saved = driver_enter(bracket->context);
    if (matches)
        plan_buffers(bracket, work, matches);
    bracket->chain = chain_join(kernels, work->stream, work->is_captured);
    driver_leave(saved);
    return bracket;
}

uint32_t bracket_id(const struct bracket *bracket)
{
    return bracket->place.bracket;
}

void bracket_queue_ahead(const struct bracket *bracket)
{
    struct saved_context saved = driver_enter(bracket->context);
    for (size_t i = 0; i < bracket->print_count; i++)
        queue_print(&bracket->place, bracket->prints[i].ahead, true);
    watches_check_ahead(&bracket->place);
    driver_leave(saved);
}

/* Graph nodes */

/* No hook sees a graph node die, so `captured_nodes` is emptied at MOST_CAPTURED_NODES entries. */
enum { MOST_CAPTURED_NODES = 1 << 20 };

/* `kernel` guards against a node handle that the driver has since given to another node. */
struct bracketed_node {
    uint64_t kernel;
    size_t size;
    uint64_t fact[]; /* A struct fact_bracket. */
};

static pthread_mutex_t nodes_lock = PTHREAD_MUTEX_INITIALIZER;
static struct table captured_nodes;

static void note_captured_node(const struct bracket *bracket, CUgraphNode handle)
{
    struct fact_bracket head = {bracket->place.bracket};
    size_t size = sizeof head + bracket->pointer_count * sizeof *bracket->pointers;
    pthread_mutex_lock(&nodes_lock);
    free(table_remove(&captured_nodes, (uintptr_t)handle));
    if (captured_nodes.count == MOST_CAPTURED_NODES)
        table_free(&captured_nodes, free);
    struct bracketed_node *node =
        table_ensure(&captured_nodes, (uintptr_t)handle, sizeof *node + size);
    if (node) {
        *node = (struct bracketed_node){bracket->kernel, size};
        memcpy(mempcpy(node->fact, &head, sizeof head), bracket->pointers, size - sizeof head);
    }
    pthread_mutex_unlock(&nodes_lock);
}

void brackets_add_capture_facts(struct fact_builder *facts, CUgraphNode handle, uint64_t kernel)
{
    pthread_mutex_lock(&nodes_lock);
    const struct bracketed_node *node = table_get(&captured_nodes, (uintptr_t)handle);
    if (node && node->kernel == kernel)
        fact_add(facts, FACT_BRACKET, node->fact, node->size);
    pthread_mutex_unlock(&nodes_lock);
}

/* Closing a bracket */

void bracket_close(struct bracket *bracket, bool is_accepted)
{
    const struct check_place *place = &bracket->place;
    struct saved_context saved = driver_enter(bracket->context);
    CUgraphNode node = is_accepted && place->is_captured && bracket->kernel
                           ? stream_capture_of(place->stream).newest_node
                           : NULL;
    for (size_t i = 0; is_accepted && i < bracket->print_count; i++)
        queue_print(place, bracket->prints[i].behind, false);
    if (is_accepted)
        watches_check_behind(place);
    if (node)
        note_captured_node(bracket, node);
    chain_extend(bracket->chain, place->stream);
    driver_leave(saved);
    pthread_mutex_unlock(&place->kernels->lock);
    free(bracket);
}

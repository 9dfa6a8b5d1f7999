#include "brackets.h"

#include <stdio.h>

#include "shim/hot.h"
#include "shim/session/echo.h"
#include "watches.h"

HOT_DATA atomic_bool are_buffers_wanted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A copy of the options' specs. A watch's spec is used up by its first matching launch. */
static struct buffer_specs specs;
static bool is_used_up[MOST_SPECS];

void brackets_start(const struct options *options)
{
    specs = options->buffers;
    if (specs.count)
        are_buffers_wanted = true;
}

void brackets_prepare(struct cuda_context *context)
{
    pthread_mutex_lock(&lock);
    if (specs.count && context)
        buffer_kernels_of(context);
    pthread_mutex_unlock(&lock);
}

/* Which specs a kernel has an argument for */

struct kernel_matches {
    bool has_any;
    struct spec_match of_spec[]; /* Left out unless `has_any`. */
};

/* The recorder is asked once for each kernel, since demangling and Triton's cache are its business.
 * NULL if it gave no answer. */
static const struct kernel_matches *matches_of(uint64_t kernel, uint32_t layout)
{
    static struct table known;
    uint64_t key = table_hash(&kernel, sizeof kernel, layout);
    struct kernel_matches *matches = table_get(&known, key);
    const struct channel *channel = session_channel();
    if (matches || !channel ||
        !echo_await(POST(EVENT_MATCH_SPECS, (&(struct event_match_specs){kernel, layout})),
                    ECHO_NONE))
        return matches;
    size_t size = 0;
    for (size_t i = 0; i < specs.count; i++)
        size = channel->spec_matches[i].is_match ? specs.count * sizeof(struct spec_match) : size;
    if ((matches = table_ensure(&known, key, sizeof *matches + size))) {
        matches->has_any = size;
        memcpy(matches->of_spec, channel->spec_matches, size);
    } else {
        session_note_no_memory();
    }
    return matches;
}

/* The id of the event_buffer that says this, which is posted on first use. */
static uint32_t describe_buffer(const char *label, const char *suffix, const char *site,
                                const struct buffer_shape *shape)
{
    static struct table described;
    struct event_buffer event;
    memset(&event, 0, sizeof event);
    event.shape = *shape;
    snprintf(event.label, sizeof event.label, "%s%s", label, suffix);
    snprintf(event.site, sizeof event.site, "%s", site);
    uint32_t *id = table_ensure(&described, table_hash(&event, sizeof event, 0), sizeof *id);
    if (id && !*id) {
        *id = event.id = (uint32_t)described.count;
        POST(EVENT_BUFFER, &event);
    }
    return id ? *id : 0;
}

/* The open bracket */

struct print_plan {
    struct buffer_request ahead;
    uint32_t buffer_behind; /* 0 if nothing is printed behind the launch. */
};

static struct open_bracket {
    struct check_place place;
    struct buffer_kernels *kernels;
    uint64_t kernel;
    struct event_chain *chain;
    CUcontext context;
    struct print_plan prints[MOST_SPECS];
    size_t print_count;
    struct printed_pointer pointers[MOST_SPECS];
    size_t pointer_count;
} bracket;

/* The request for as much of a buffer as can be read, with a notice of why that is not all. */
static struct buffer_request request_for(uint64_t address, const struct buffer_shape *shape,
                                         struct readable *readable)
{
    uint32_t size = shape_type(shape)->size;
    if (readable->size && address % size)
        *readable = (struct readable){.notice = NOTICE_MISALIGNED};
    return (struct buffer_request){.address = address,
                                   .count = (uint32_t)(readable->size / size),
                                   .element_size = size,
                                   .notice = readable->notice};
}

static void refuse(struct buffer_request *request, enum buffer_notice notice)
{
    request->count = 0;
    request->notice = notice;
}

static void plan_buffer(const struct bracketed_work *work, const struct buffer_spec *spec,
                        const char *label, const uint64_t *address)
{
    enum reading reading = spec->is_watch      ? READING_UNTIL_FREED
                           : work->is_captured ? READING_IN_GRAPH
                                               : READING_NOW;
    uint64_t size = (uint64_t)spec->shape.count * shape_type(&spec->shape)->size;
    struct readable readable = address ? readable_find(work->context, *address, size, reading)
                                       : (struct readable){.notice = NOTICE_UNREADABLE};
    struct print_plan plan = {.ahead =
                                  request_for(address ? *address : 0, &spec->shape, &readable)};
    struct buffer_request *request = &plan.ahead;
    char site[EVENT_SITE_SIZE];
    snprintf(site, sizeof site, "%s:%u", spec->is_watch ? "watch" : "print-arg", spec->number);
    request->buffer = describe_buffer(label, spec->is_watch ? "" : ".in", site, &spec->shape);
    if (spec->is_watch) {
        struct buffer_request watched = *request;
        if (request->count &&
            !watches_add(bracket.kernels, &watched, shape_type(&spec->shape)->special, readable))
            refuse(request, NOTICE_NO_ROOM);
        request->is_notice_only = true;
    } else {
        struct lease lease = {0, readable.base, request->address, readable.size, false};
        if (request->count && readable.needs_lease && !lease_begin(bracket.kernels, lease, request))
            refuse(request, NOTICE_NO_ROOM);
        plan.buffer_behind =
            request->count ? describe_buffer(label, ".out", site, &spec->shape) : 0;
    }
    if (request->notice || !spec->is_watch)
        bracket.prints[bracket.print_count++] = plan;
}

/* Where in an argument_block's words the spec's pointer lies, in bytes. */
static uint32_t place_of_pointer(const struct parameter_layout *layout, uint32_t argument,
                                 uint32_t offset)
{
    for (uint32_t i = 0; i < argument && i < layout->kept_count; i++)
        offset += (uint32_t)whole_words(layout->parameters[i].size);
    return argument < layout->kept_count ? offset : MOST_ARGUMENT_BYTES;
}

static void plan_buffers(const struct bracketed_work *work, const struct kernel_matches *matches)
{
    struct fact_builder facts;
    facts.size = 0;
    arguments_add_unchecked(&facts, work->layout, work->arguments, 0);
    const struct fact *arguments = facts_find(facts_built(&facts), FACT_ARGUMENTS);
    for (size_t i = 0; i < specs.count; i++) {
        const struct buffer_spec *spec = &specs.at[i];
        const struct spec_match *match = &matches->of_spec[i];
        if (!match->is_match || is_used_up[i])
            continue;
        is_used_up[i] = spec->is_watch;
        struct printed_pointer pointer = {
            .at = place_of_pointer(work->layout, match->argument, spec->offset)};
        bool is_read = arguments_read_word(arguments, pointer.at, &pointer.value);
        plan_buffer(work, spec, match->label, is_read ? &pointer.value : NULL);
        if (is_read && !spec->is_watch)
            bracket.pointers[bracket.pointer_count++] = pointer;
    }
}

static bool has_unused_match(const struct kernel_matches *matches)
{
    for (size_t i = 0; matches && matches->has_any && i < specs.count; i++)
        if (matches->of_spec[i].is_match && !is_used_up[i])
            return true;
    return false;
}

uint32_t bracket_open(const struct bracketed_work *work)
{
    static uint32_t last_id;
    if (!work->context || work->context->owner->has_faulted)
        return 0;
    pthread_mutex_lock(&lock);
    const struct kernel_matches *matches =
        specs.count && work->kernel ? matches_of(work->kernel, work->layout ? work->layout->id : 0)
                                    : NULL;
    bool is_matched = work->layout && has_unused_match(matches);
    struct buffer_kernels *kernels =
        is_matched ? buffer_kernels_of(work->context) : buffer_kernels_known(work->context);
    /* A replay may hold kernels of ours that read under a lease. */
    if (!kernels ||
        !(is_matched || watches_exist_in(kernels) || (work->is_replay && kernels->leases.count))) {
        pthread_mutex_unlock(&lock);
        return 0;
    }
    last_id = last_id % UINT32_MAX + 1;
    bracket.place = (struct check_place){kernels, work->stream, last_id, work->is_captured};
    bracket.kernels = kernels;
    bracket.kernel = work->kernel;
    bracket.print_count = bracket.pointer_count = 0;
    bracket.context = work->context->handle;
    struct saved_context saved = driver_enter(bracket.context);
    if (is_matched)
        plan_buffers(work, matches);
    bracket.chain = chain_join(kernels, work->stream, work->is_captured);
    driver_leave(saved);
    return last_id;
}

static void queue_print(struct buffer_request request)
{
    request.bracket = bracket.place.bracket;
    if (request.buffer)
        buffer_kernels_launch(bracket.kernels, bracket.kernels->print, request,
                              bracket.place.stream);
    else
        session_note_no_memory();
}

void bracket_queue_ahead(void)
{
    struct saved_context saved = driver_enter(bracket.context);
    for (size_t i = 0; i < bracket.print_count; i++)
        queue_print(bracket.prints[i].ahead);
    watches_check_ahead(&bracket.place);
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

static struct table captured_nodes;

static void note_captured_node(void)
{
    CUgraphNode handle = stream_capture_of(bracket.place.stream).newest_node;
    struct fact_bracket head = {bracket.place.bracket};
    size_t size = sizeof head + bracket.pointer_count * sizeof *bracket.pointers;
    free(table_remove(&captured_nodes, (uintptr_t)handle));
    if (captured_nodes.count == MOST_CAPTURED_NODES)
        table_free(&captured_nodes, free);
    struct bracketed_node *node =
        handle ? table_ensure(&captured_nodes, (uintptr_t)handle, sizeof *node + size) : NULL;
    if (!node)
        return;
    *node = (struct bracketed_node){bracket.kernel, size};
    memcpy(mempcpy(node->fact, &head, sizeof head), bracket.pointers, size - sizeof head);
}

void brackets_add_capture_facts(struct fact_builder *facts, CUgraphNode handle, uint64_t kernel)
{
    pthread_mutex_lock(&lock);
    const struct bracketed_node *node = table_get(&captured_nodes, (uintptr_t)handle);
    if (node && node->kernel == kernel)
        fact_add(facts, FACT_BRACKET, node->fact, node->size);
    pthread_mutex_unlock(&lock);
}

bool brackets_have_function(CUfunction function)
{
    pthread_mutex_lock(&lock);
    bool is_ours = buffer_kernels_have_function(function);
    pthread_mutex_unlock(&lock);
    return is_ours;
}

void bracket_close(bool is_accepted)
{
    struct saved_context saved = driver_enter(bracket.context);
    if (is_accepted && bracket.place.is_captured && bracket.kernel)
        note_captured_node();
    for (size_t i = 0; is_accepted && i < bracket.print_count; i++) {
        struct buffer_request request = bracket.prints[i].ahead;
        if ((request.buffer = bracket.prints[i].buffer_behind))
            queue_print(request);
    }
    if (is_accepted)
        watches_check_behind(&bracket.place);
    chain_extend(bracket.chain, bracket.place.stream);
    driver_leave(saved);
    pthread_mutex_unlock(&lock);
}

/* What else happens to memory */

void brackets_note_unchecked_work(void)
{
    pthread_mutex_lock(&lock);
    watches_doubt_shadows();
    pthread_mutex_unlock(&lock);
}

void brackets_note_allocation(enum memory_kind kind, uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&lock);
    if (specs.count)
        readable_note_allocation(kind, address, size);
    pthread_mutex_unlock(&lock);
}

/* What ends leases: a free of `size` bytes at `address`, or the end of the one with this `id`. */
struct lease_ending {
    uint64_t address, size;
    uint32_t id;
};

static bool is_ended_by(const struct lease *lease, struct lease_ending ending)
{
    if (!lease->id || ending.id)
        return ending.id && lease->id == ending.id;
    return ending.size == 1 ? ending.address == lease->base
                            : ending.address < lease->address + lease->size &&
                                  lease->address < ending.address + ending.size;
}

static void end_leases(struct lease_ending ending, bool awaits_chains)
{
    for (struct buffer_kernels *kernels = NULL; (kernels = buffer_kernels_next(kernels));) {
        struct cuda_context *context = kernels->life.context;
        if (!context_hold(context))
            continue;
        struct saved_context saved = driver_enter(context->handle);
        VECTOR_EACH (lease, &kernels->leases) {
            uint32_t id = lease->id;
            if (is_ended_by(lease, ending)) {
                lease_end(kernels, lease);
                watches_remove(id);
            }
        }
        if (awaits_chains)
            chain_await(&kernels->running);
        driver_leave(saved);
        context_release(context);
    }
}

/* A launch need not touch the memory behind each of its pointers, so the application may rightly
 * free it while a kernel of ours has yet to print it. */
void brackets_note_free(uint64_t address, uint64_t size, bool is_captured)
{
    pthread_mutex_lock(&lock);
    bool was_read = readable_note_free(address, size);
    if (!is_captured)
        end_leases((struct lease_ending){address, size, 0}, was_read);
    pthread_mutex_unlock(&lock);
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
    struct cuda_context *context = attributes.is_known ? hold_context_of(&attributes) : NULL;
    if (!context)
        return "memory on a GPU that this process uses";
    struct readable readable = {.base = attributes.base,
                                .size = (uint64_t)shape.count * type->size,
                                .is_host_visible = attributes.is_host_visible};
    struct buffer_request request = request_for(address, &shape, &readable);
    pthread_mutex_lock(&lock);
    struct saved_context saved = driver_enter(context->handle);
    struct buffer_kernels *kernels = buffer_kernels_of(context);
    request.buffer = describe_buffer(label, "", "watch:0", &shape);
    if (request.notice)
        expected = "an address that is a multiple of the element's size";
    else if (!kernels || !request.buffer)
        expected = "a GPU on which cuscribe's kernels can be loaded";
    else if (!watches_add(kernels, &request, type->special, readable))
        expected = "room on the GPU for a copy, and at most 64 watches at once";
    driver_leave(saved);
    *id = (uint32_t)request.lease;
    if (!expected)
        are_buffers_wanted = true;
    pthread_mutex_unlock(&lock);
    context_release(context);
    return expected;
}

void watch_end(uint32_t id)
{
    pthread_mutex_lock(&lock);
    end_leases((struct lease_ending){.id = id}, false);
    pthread_mutex_unlock(&lock);
}

#include "core.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/words.h"
#include "environment/core_files.h"
#include "log/escape.h"
#include "symbols/core_dump.h"
#include "symbols/names.h"
#include "symbols/sources.h"

/* A dump without GPU memory holds only code and registers, and stays far below LARGEST_DUMP. */
#define LARGEST_DUMP (UINT64_C(16) << 30)

enum { MOST_GROUPS = 4096 };

static struct span escaped(struct query *query, const char *text)
{
    buffer_clear(&query->value);
    escape_with(&query->value, span_of(text ? text : ""), "\"");
    struct span value = query_span(query, &query->value);
    return query_format(query, "%.*s", SPAN_ARGS(value));
}

static struct span named(struct query *query, char *(*demangle)(const char *), const char *symbol)
{
    char *name = symbol ? demangle(symbol) : NULL;
    if (symbol && !name)
        query->error = ENOMEM;
    struct span kept = escaped(query, name);
    free(name);
    return kept;
}

static struct core_place describe(struct query *query, const struct log_process *process,
                                  const struct core_stop *stop)
{
    const struct code_place *code = &stop->place;
    struct core_place place = {named(query, name_short, stop->kernel),
                               named(query, name_full, stop->kernel), span_of(""),
                               sites_of(query, process, &code->chain), span_of("")};
    if (place.sites.count)
        place.site = place.sites.items[0].site;
    else if (code->function)
        place.code = query_format(query, "%s+0x%" PRIx64,
                                  named(query, name_short, code->function).data, code->offset);
    return place;
}

static void read_fault(struct query *query, const struct log_process *process,
                       struct core_dump *dump, struct core *core)
{
    struct core_fault fault;
    if (!core_dump_fault(dump, &fault)) {
        core->problem = span_of("shows no fault");
        return;
    }
    const char *name = core_exception_name(fault.exception);
    core->exception = name ? span_of(name) : query_format(query, "exception %u", fault.exception);
    core->is_assert = fault.exception == CORE_EXCEPTION_ASSERT;
    core->is_trap = span_is(core->exception, "trap");
    core->is_illegal_address = span_is(core->exception, "illegal address");
    core->place = describe(query, process, &fault.stop);
    core->has_block = fault.stop.has_block;
    core->has_thread = fault.stop.has_thread;
    core->warp = fault.stop.warp;
    memcpy(core->block, fault.stop.block, sizeof core->block);
    memcpy(core->thread, fault.stop.thread, sizeof core->thread);
}

/* The warps of a hang's dump, as they are counted by the place where they stand. */
struct warp_census {
    struct query *query;
    const struct log_process *process;
    struct table groups;
    const char *kernel; /* The first warp's. */
    bool kernels_differ;
};

struct counted_group {
    struct warp_group group;
    uint64_t whole_key;   /* Of the first warp's whole chain. */
    uint64_t last_serial; /* The warp counted last, which may stop here with more lanes. */
};

/* The index of the innermost place in the user's own code; 0 if there is none. */
static size_t first_own(const struct inline_chain *chain)
{
    for (size_t i = 0; i < chain->count; i++)
        if (!source_is_toolkit(span_of(chain->places[i].path)))
            return i;
    return 0;
}

/* A hash of the stop's kernel, and of its chain from place `first` on. The pointers can stand for
 * the symbols, since the dump's reader gives one pointer for each. */
static uint64_t key_of(const struct core_stop *stop, size_t first)
{
    const struct code_place *place = &stop->place;
    uintptr_t code[] = {(uintptr_t)stop->kernel, (uintptr_t)place->function, place->offset};
    uint64_t key = table_hash(code, place->chain.count ? sizeof *code : sizeof code, 0);
    for (size_t i = first; i < place->chain.count; i++) {
        const struct source_place *each = &place->chain.places[i];
        key = span_hash(span_of(each->path), table_hash(&each->line, sizeof each->line, key));
    }
    return key;
}

static void drop_toolkit_sites(struct core_place *place)
{
    size_t own = sites_first_own(place->sites);
    if (!own)
        return;
    place->sites = (struct site_chain){place->sites.items + own, place->sites.count - own};
    place->site = place->sites.items[0].site;
}

static void add_stop(void *context, const struct core_stop *stop)
{
    struct warp_census *census = context;
    if (!census->groups.count)
        census->kernel = stop->kernel;
    census->kernels_differ |= stop->kernel != census->kernel;

    /* Places past MOST_GROUPS share the group under key 0, which names no place. */
    uint64_t key = key_of(stop, first_own(&stop->place.chain));
    bool has_room = census->groups.count < MOST_GROUPS || table_get(&census->groups, key);
    struct counted_group *counted =
        table_ensure(&census->groups, has_room ? key : 0, sizeof *counted);
    if (!counted) {
        census->query->error = ENOMEM;
        return;
    }
    struct warp_group *group = &counted->group;
    if (!group->count) {
        group->place =
            describe(census->query, census->process, has_room ? stop : &(struct core_stop){0});
        counted->whole_key = key_of(stop, 0);
    } else if (counted->whole_key != key_of(stop, 0)) {
        drop_toolkit_sites(&group->place);
    }
    if (counted->last_serial == stop->serial)
        return;
    counted->last_serial = stop->serial;
    group->count++;
    extent_add(&group->blocks, stop->block, stop->has_block);
    if (stop->has_block && stop->warp < WARPS_PER_BLOCK)
        group->numbers |= 1u << stop->warp;
}

static int smallest_first(const void *left, const void *right)
{
    const struct warp_group *a = left, *b = right;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    int order = span_compare(a->place.site, b->place.site);
    for (size_t i = 1; !order && i < a->place.sites.count && i < b->place.sites.count; i++)
        order = span_compare(a->place.sites.items[i].site, b->place.sites.items[i].site);
    order = order ? order : span_compare(a->place.code, b->place.code);
    return order ? order : span_compare(a->place.signature, b->place.signature);
}

static void read_hang(struct query *query, const struct log_process *process,
                      struct core_dump *dump, struct core *core)
{
    struct warp_census census = {query, .process = process};
    core_dump_stops(dump, add_stop, &census);
    core->has_no_warp = !census.groups.count;
    if (core->has_no_warp)
        core->problem = span_of("shows no warp: no kernel was running when it was taken");
    else if ((core->groups = query_alloc(query, census.groups.count * sizeof *core->groups))) {
        size_t cursor = 0;
        for (const struct counted_group *each; (each = table_next(&census.groups, &cursor));)
            core->groups[core->group_count++] = each->group;
        qsort(core->groups, core->group_count, sizeof *core->groups, smallest_first);
        if (!census.kernels_differ)
            core->place = describe(query, process, &(struct core_stop){.kernel = census.kernel});
    }
    table_free(&census.groups, free);
}

static void read_bytes(struct query *query, const struct log_process *process, struct span bytes,
                       struct core *core)
{
    const char *problem;
    struct core_dump *dump = core_dump_open(bytes, &problem);
    if (!dump)
        core->problem = span_of(problem);
    else
        (core->is_of_hang ? read_hang : read_fault)(query, process, dump, core);
    core_dump_close(dump);
}

/* Returns what is wrong with a dump of `size` bytes, or an empty span. `expected` is from the
 * `core` note, and tells this run's dump from another run's with the same name. */
static struct span check_size(struct query *query, uint64_t size, uint64_t expected)
{
    if (size != expected)
        return query_format(query, "is cut short, or another run's: it has %s, not %s",
                            words_count(size, "byte").text, words_number(expected).text);
    if (size > LARGEST_DUMP)
        return query_format(query, "is too large to read: %s, and the limit is %s",
                            words_bytes(size).text, words_bytes(LARGEST_DUMP).text);
    return span_of("");
}

static void read_file(struct query *query, const char *path, const struct kept *note,
                      struct core *core)
{
    uint64_t size = log_field_number(&note->entry, KEY_BYTES);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    void *bytes = MAP_FAILED;
    if (file >= 0 && fstat(file, &status) == 0 &&
        !(core->problem = check_size(query, (uint64_t)status.st_size, size)).size)
        bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes != MAP_FAILED) {
        read_bytes(query, note->process, (struct span){bytes, size}, core);
        munmap(bytes, size);
    } else if (!core->problem.size) {
        core->problem = query_format(query, "cannot be read: %s", strerror(errno));
    }
    if (file >= 0)
        close(file);
}

void core_read(struct query *query, const struct kept *note, struct core *core)
{
    struct buffer shown = {0}, path = {0};
    core_path_beside(note->process->path, &shown);
    core->is_expected = true;
    core->is_of_hang = span_is(log_field(&note->entry, KEY_WHY), "hang");
    core->path = query_format(query, "%s", buffer_string(&shown));
    log_unescape(&path, query_span(query, &shown));
    if (!log_field_number(&note->entry, KEY_BYTES))
        core->problem = span_of(note->process->running ? "is being written" : "was not written");
    else if (query_span(query, &path).size)
        read_file(query, buffer_string(&path), note, core);
    buffer_free(&shown);
    buffer_free(&path);
}

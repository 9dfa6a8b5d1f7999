#include "sites.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/table.h"
#include "log/write/compose.h"
#include "symbols/line_table.h"

struct grafted_module {
    size_t function_count;
    size_t cubin_size; /* 0 once the line table has been read. */
    struct line_table *lines;
    struct module_function functions[]; /* The cubin follows the array. */
};

void modules_add(struct modules *modules, const struct event_module *event, const char *tail,
                 size_t size)
{
    if (event->function_count > size / sizeof(struct module_function))
        return;
    struct grafted_module *module = malloc(sizeof *module + size);
    if (!module || !table_put(&modules->by_id, event->module, module)) {
        free(module);
        return;
    }
    *module = (struct grafted_module){
        event->function_count, size - event->function_count * sizeof(struct module_function), NULL};
    memcpy(module->functions, tail, size);
}

void modules_locate(struct modules *modules, uint64_t key, uint64_t address)
{
    struct grafted_module *module = table_get(&modules->by_id, (key & ~MARKER_OF_FUNCTION) >> 32);
    if (module && (uint32_t)key < module->function_count)
        module->functions[(uint32_t)key].address = address;
}

static void module_free(void *module)
{
    if (module)
        line_table_free(((struct grafted_module *)module)->lines);
    free(module);
}

void modules_remove(struct modules *modules, uint32_t module)
{
    module_free(table_remove(&modules->by_id, module));
}

static void modules_free(struct modules *modules)
{
    table_free(&modules->by_id, module_free);
    table_free(&modules->locations, free);
}

/* The function that contains the return address `site`. A return address can be a function's very
 * end, but never its start. */
static const struct module_function *caller_of(const struct grafted_module *module, uint64_t site)
{
    for (size_t i = 0; module && i < module->function_count; i++)
        if (site - module->functions[i].address - 1 < module->functions[i].size)
            return &module->functions[i];
    return NULL;
}

uint32_t modules_holding(const struct modules *modules, uint64_t site)
{
    size_t cursor = 0;
    for (const struct grafted_module *module; (module = table_next(&modules->by_id, &cursor));)
        if (caller_of(module, site))
            return (uint32_t)table_current_key(&modules->by_id, cursor);
    return 0;
}

bool modules_is_in_tap(const struct modules *modules, const struct description *description)
{
    const struct module_function *function =
        caller_of(table_get(&modules->by_id, description->module), description->site);
    return function && function->symbol == SYMBOL_OF_TAP;
}

/* The id of the kernel that was running, or 0 if the description does not prove one. */
static uint64_t modules_kernel_of(const struct modules *modules,
                                  const struct description *description)
{
    const struct grafted_module *module = table_get(&modules->by_id, description->module);
    const struct module_function *caller = caller_of(module, description->site);
    if (caller && caller->kernel)
        return caller->kernel;
    for (size_t i = 0; module && description->entry && i < module->function_count; i++)
        if (module->functions[i].address == description->entry)
            return module->functions[i].kernel;
    return 0;
}

static const char *shared_location(struct table *locations, const char *file, unsigned line)
{
    uint64_t key = table_hash(file, strlen(file), line);
    const char *location = table_get(locations, key);
    if (location)
        return location;
    struct buffer text = {0};
    log_site(&text, file, line);
    if (*buffer_string(&text) && table_put(locations, key, text.data))
        return text.data;
    buffer_free(&text);
    return NULL;
}

const char *modules_location_of(struct modules *modules, const struct description *description)
{
    struct grafted_module *module = table_get(&modules->by_id, description->module);
    const struct module_function *caller = caller_of(module, description->site);
    if (!caller)
        return NULL;
    if (module->cubin_size) {
        module->lines =
            line_table_new(module->functions + module->function_count, module->cubin_size);
        module->cubin_size = 0;
    }
    const char *file;
    unsigned line;
    if (!module->lines || !line_table_find(module->lines, (uint32_t)caller->symbol,
                                           description->site - caller->address, &file, &line))
        return NULL;
    return shared_location(&modules->locations, file, line);
}

/* Pruning is due after MOST_UNFILED_BYTES of new formats, each counted as its text plus
 * SITE_OVERHEAD. Parsed, they take a few times that. */
enum { MOST_UNFILED_BYTES = 1 << 20, SITE_OVERHEAD = 128 };

static void site_free(void *site)
{
    struct site *own = site;
    format_free(own->format);
    free(own->garbled_text);
    free(own);
}

static struct site *site_new(struct sites *sites, const struct description *description,
                             size_t format_size)
{
    const char *text = (const char *)(description + 1);
    struct site *site = malloc(sizeof *site);
    struct format *format = site ? format_new(text, format_size) : NULL;
    if (!format) {
        free(site);
        return NULL;
    }
    const uint32_t mask = (1U << SHAPE_BITS) - 1;
    *site = (struct site){
        .format = format,
        .traits = format_facts(format),
        .format_size = format_size,
        .garbled_text = format_facts(format)->stock_fault ? strndup(text, format_size) : NULL,
        .kernel = kernels_find(sites->kernels, modules_kernel_of(&sites->modules, description)),
        .location = modules_location_of(&sites->modules, description),
        .buffer_site = description->module == BUFFERS_MODULE ? description->site : 0,
        .grid_high = description->grid_high,
        .width = (description->shape & mask) + 1,
        .height = (description->shape >> SHAPE_BITS & mask) + 1,
    };
    return site;
}

static uint64_t key_of(const struct ring_record *record)
{
    uint64_t key = table_hash(record->description, offsetof(struct description, layout), 0);
    return table_hash(record->description + 1, record->format_size, key);
}

struct site *sites_find_described(struct sites *sites, const struct ring_record *record)
{
    struct site *site = table_get(&sites->by_key, key_of(record));
    if (record->files_slot)
        sites->slots[record->slot] = site;
    return site;
}

struct site *sites_add(struct sites *sites, const struct ring_record *record)
{
    struct site *site = site_new(sites, record->description, record->format_size);
    if (site && !table_put(&sites->by_key, key_of(record), site))
        site_free(site);
    sites->unfiled_bytes += SITE_OVERHEAD + record->format_size;
    return sites_find(sites, record);
}

bool sites_need_pruning(const struct sites *sites)
{
    return sites->unfiled_bytes > MOST_UNFILED_BYTES;
}

void sites_prune(struct sites *sites)
{
    for (size_t slot = 0; slot < SITE_SLOTS; slot++)
        if (sites->slots[slot])
            sites->slots[slot]->is_filed = true;
    size_t cursor = 0;
    for (struct site *site; (site = table_next(&sites->by_key, &cursor));)
        if (!site->is_filed)
            site_free(table_remove_current(&sites->by_key, &cursor));
    sites->unfiled_bytes = 0;
}

void sites_free(struct sites *sites)
{
    table_free(&sites->by_key, site_free);
    modules_free(&sites->modules);
}

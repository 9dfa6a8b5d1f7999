#include "modules.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/table.h"
#include "log/write/compose.h"
#include "symbols/line_table.h"

struct module {
    size_t function_count;
    size_t cubin_size; /* 0 once the line table has been read. */
    struct line_table *lines;
    struct module_function functions[]; /* The cubin follows them. */
};

void modules_add(struct modules *modules, const struct event_module *event, const char *tail,
                 size_t size)
{
    if (event->function_count > size / sizeof(struct module_function))
        return;
    struct module *module = malloc(sizeof *module + size);
    if (!module || !table_put(&modules->by_id, event->module, module)) {
        free(module);
        return;
    }
    *module = (struct module){event->function_count,
                              size - event->function_count * sizeof(struct module_function), NULL};
    memcpy(module->functions, tail, size);
}

void modules_locate(struct modules *modules, uint64_t ticket, uint64_t address)
{
    struct module *module = table_get(&modules->by_id, (ticket & ~MARKER_OF_FUNCTION) >> 32);
    if (module && (uint32_t)ticket < module->function_count)
        module->functions[(uint32_t)ticket].address = address;
}

static void module_free(void *module)
{
    if (module)
        line_table_free(((struct module *)module)->lines);
    free(module);
}

void modules_remove(struct modules *modules, uint32_t module)
{
    module_free(table_remove(&modules->by_id, module));
}

void modules_free(struct modules *modules)
{
    table_free(&modules->by_id, module_free);
    table_free(&modules->places, free);
}

/* A return address may be the function's very end, and is never its start. */
static const struct module_function *caller_of(const struct module *module, uint64_t site)
{
    for (size_t i = 0; module && i < module->function_count; i++)
        if (site - module->functions[i].address - 1 < module->functions[i].size)
            return &module->functions[i];
    return NULL;
}

uint32_t modules_holding(const struct modules *modules, uint64_t site)
{
    size_t cursor = 0;
    for (const struct module *module; (module = table_next(&modules->by_id, &cursor));)
        if (caller_of(module, site))
            return (uint32_t)table_current_key(&modules->by_id, cursor);
    return 0;
}

uint64_t modules_kernel_of(const struct modules *modules, const struct description *description)
{
    const struct module *module = table_get(&modules->by_id, description->module);
    const struct module_function *caller = caller_of(module, description->site);
    if (caller && caller->kernel)
        return caller->kernel;
    for (size_t i = 0; module && description->entry && i < module->function_count; i++)
        if (module->functions[i].address == description->entry)
            return module->functions[i].kernel;
    return 0;
}

static const char *shared_place(struct table *places, const char *file, unsigned line)
{
    uint64_t key = table_hash(file, strlen(file), line);
    const char *place = table_get(places, key);
    if (place)
        return place;
    struct buffer text = {0};
    log_site(&text, file, line);
    if (*buffer_string(&text) && table_put(places, key, text.data))
        return text.data;
    buffer_free(&text);
    return NULL;
}

const char *modules_place_of(struct modules *modules, const struct description *description)
{
    struct module *module = table_get(&modules->by_id, description->module);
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
    return shared_place(&modules->places, file, line);
}

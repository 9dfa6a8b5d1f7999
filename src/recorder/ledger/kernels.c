#include "kernels.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/selector.h"
#include "symbols/names.h"

static void kernel_free(void *kernel)
{
    struct kernel *own = kernel;
    if (own) {
        free(own->symbol);
        free(own->signature);
    }
    free(own);
}

void kernels_learn(struct kernels *kernels, uint64_t id, const char *symbol)
{
    if (table_get(&kernels->by_id, id))
        return;
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel || !(kernel->symbol = strdup(symbol)) || !table_put(&kernels->by_id, id, kernel)) {
        kernel_free(kernel);
        kernels->has_failed = true;
    }
}

static bool passes(const char *globs, const char *name)
{
    return !globs || !*globs || selector_matches_kernel(globs, name);
}

static struct kernel_name *shared_name(struct kernels *kernels, const char *text)
{
    size_t size = strlen(text) + 1;
    uint64_t key = table_hash(text, size, 0);
    struct kernel_name *name = table_get(&kernels->names, key);
    if (name)
        return name;
    name = malloc(sizeof *name + size);
    if (!name || !table_put(&kernels->names, key, name)) {
        free(name);
        return NULL;
    }
    *name =
        (struct kernel_name){memcpy(name + 1, text, size), 0,
                             passes(kernels->globs, text) && passes(kernels->filter.globs, text),
                             &kernels->filter, false};
    return name;
}

struct kernel *kernels_find(struct kernels *kernels, uint64_t id)
{
    struct kernel *kernel = table_get(&kernels->by_id, id);
    if (!kernel || kernel->name)
        return kernel;
    char *text = name_short(kernel->symbol);
    kernel->name = text ? shared_name(kernels, text) : NULL;
    free(text);
    kernels->has_failed |= !kernel->name;
    return kernel->name ? kernel : NULL;
}

void kernels_free(struct kernels *kernels)
{
    table_free(&kernels->by_id, kernel_free);
    table_free(&kernels->names, free);
}

const char *kernel_signature(struct kernel *kernel)
{
    if (!kernel->signature)
        kernel->signature = name_full(kernel->symbol);
    return kernel->signature;
}

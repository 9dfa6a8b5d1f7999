#include "kernels.h"

#include <stdlib.h>
#include <string.h>

#include "names.h"
#include "selector.h"
#include "state.h"
#include "table.h"

static struct table kernels;
static struct table names;

void kernels_learn(uint64_t id, const char *symbol)
{
    if (table_get(&kernels, id))
        return;
    struct kernel *kernel = calloc(1, sizeof *kernel);
    char *copy = strdup(symbol);
    if (kernel && copy && table_put(&kernels, id, kernel)) {
        kernel->symbol = copy;
        return;
    }
    free(copy);
    free(kernel);
}

/* Takes over `text`. */
static struct kernel_name *shared_name(char *text)
{
    uint64_t key = table_hash(text, strlen(text), 0);
    struct kernel_name *name = table_get(&names, key);
    struct kernel_name *fresh = name ? NULL : calloc(1, sizeof *fresh);
    if (fresh && table_put(&names, key, fresh)) {
        const char *globs = recorder.options.kernel;
        *fresh = (struct kernel_name){text, 0, !*globs || selector_matches_kernel(globs, text)};
        return fresh;
    }
    free(fresh);
    free(text);
    return name;
}

struct kernel *kernels_find(uint64_t id)
{
    struct kernel *kernel = table_get(&kernels, id);
    if (kernel && !kernel->name) {
        char *text = name_short(kernel->symbol);
        kernel->name = text ? shared_name(text) : NULL;
    }
    return kernel && kernel->name ? kernel : NULL;
}

const char *kernel_signature(struct kernel *kernel)
{
    if (!kernel->signature)
        kernel->signature = name_full(kernel->symbol);
    return kernel->signature;
}

/* Takes the input for an application's cubin, for a tap, and for a source of line information. */
#include <assert.h>

#include "fuzz.h"
#include "image/cubin.h"
#include "support/fake_cubin.h"
#include "symbols/line_table.h"

static const unsigned architectures[] = {80, 90};
enum { ARCHITECTURE_COUNT = sizeof architectures / sizeof *architectures };

static struct buffer apps[ARCHITECTURE_COUNT];
static struct buffer taps[ARCHITECTURE_COUNT];

static void build_cubins(void)
{
    static const struct fake_function functions[] = {
        {.name = "say", .calls = {"vprintf"}, .line = 3, .has_address_taken = true},
        {.name = "child", .calls = {"say"}, .is_kernel = true, .registers = 16, .line = 200},
        {.name = "parent", .calls = {"child", "cudaLaunchDevice"}, .is_kernel = true},
        {.name = "pointer", .calls_through_pointer = true, .variable = "v", .variable_size = 4},
    };
    for (size_t i = 0; i < ARCHITECTURE_COUNT && !apps[i].size; i++) {
        fake_cubin(&apps[i], architectures[i], functions, sizeof functions / sizeof *functions);
        fake_tap(&taps[i], architectures[i], 32);
    }
}

void make_seeds(void)
{
    build_cubins();
    for (size_t i = 0; i < ARCHITECTURE_COUNT; i++) {
        add_seed(apps[i].data, apps[i].size);
        add_seed(taps[i].data, taps[i].size);
    }
}

static void try_graft(const void *app, size_t app_size, const void *tap, size_t tap_size)
{
    struct graft graft;
    if (cubin_graft(app, app_size, tap, tap_size, &graft)) {
        assert(!graft.cubin.size && !graft.function_count);
        return;
    }
    assert(cubin_imports_vprintf(app, app_size));
    struct graft again;
    assert(cubin_graft(graft.cubin.data, graft.cubin.size, tap, tap_size, &again));
    graft_free(&graft);
}

static void try_lines(const void *cubin, size_t size)
{
    struct line_table *table = line_table_new(cubin, size);
    const char *file;
    unsigned line;
    for (uint32_t symbol = 0; table && symbol < 8; symbol++)
        if (line_table_find(table, symbol, 16, &file, &line))
            assert(line && !strchr(file, '/'));
    struct inline_chain chain;
    for (uint32_t symbol = 0; symbol < 8; symbol++)
        if (line_table_chain(table, symbol, 0, &chain))
            assert(chain.count && chain.places[chain.count - 1].line);
    line_table_free(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    build_cubins();
    for (size_t i = 0; i < ARCHITECTURE_COUNT; i++) {
        try_graft(data, size, taps[i].data, taps[i].size);
        try_graft(apps[i].data, apps[i].size, data, size);
    }
    struct graft graft;
    cubin_list_printers(data, size, &graft);
    graft_free(&graft);
    try_lines(data, size);
    return 0;
}

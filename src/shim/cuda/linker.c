#include "linker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "image/fatbin.h"

static struct jit_rules rules;

static bool read_switch(const char *name, bool if_unset)
{
    const char *value = getenv(name);
    if (!value || !*value)
        return if_unset;
    bool is_on = strcmp(value, "1") == 0;
    rules.is_unclear |= !is_on && strcmp(value, "0") != 0;
    return is_on;
}

/* A variable with PTX in its name overrides the general one, also when it is 0. */
static void read_rules(void)
{
    rules.forces_ptx = read_switch("CUDA_FORCE_PTX_JIT", read_switch("CUDA_FORCE_JIT", false));
    rules.forbids_others = read_switch("CUDA_DISABLE_JIT", false);
    rules.forbids_ptx = read_switch("CUDA_DISABLE_PTX_JIT", rules.forbids_others);
}

struct jit_rules jit_rules(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_rules);
    return rules;
}

enum { MOST_OPTIONS = 64 };

struct option_list {
    unsigned count;
    int names[MOST_OPTIONS];
    void *values[MOST_OPTIONS];
};

/* copy_options() leaves out the wall time and the logs. The driver writes to those, and the
 * application gets them from its own load. */
static void copy_options(struct option_list *list, struct jit_options options, int extra)
{
    list->count = 0;
    for (unsigned i = 0; i < options.count && list->count < MOST_OPTIONS - 1; i++) {
        int name = options.names[i];
        if (name < CU_JIT_WALL_TIME || name > CU_JIT_ERROR_LOG_BUFFER_SIZE) {
            list->names[list->count] = name;
            list->values[list->count++] = options.values[i];
        }
    }
    if (extra) {
        list->names[list->count] = extra;
        list->values[list->count++] = (void *)1;
    }
}

/* CUDA_FORCE_PTX_JIT is documented only for loads, so under it the linker gets a fatbin with no
 * cubin to prefer. */
static CUresult add_input(CUlinkState link, struct link_input input)
{
    struct buffer copy = {0};
    if (input.type == CU_JIT_INPUT_FATBINARY && jit_rules().forces_ptx) {
        fatbin_drop_cubins(&copy, (struct image){input.data, input.size});
        input.data = copy.data;
        input.size = copy.size;
    }
    CUresult result = copy.failed ? CUDA_ERROR_OUT_OF_MEMORY
                                  : driver.cuLinkAddData_v2(link, input.type, input.data,
                                                            input.size, "cuscribe", 0, NULL, NULL);
    buffer_free(&copy);
    return result;
}

static void (*_Atomic exit_handler)(void);

void linker_run_before_exit(void (*handler)(void))
{
    exit_handler = handler;
}

/* Any of the first calls can be the one that starts the compiler, as the driver's cache may answer
 * those before it. Registrations are never freed, hence MOST_REGISTRATIONS. */
static void register_exit_handler(void)
{
    enum { MOST_REGISTRATIONS = 64 };
    static atomic_uint registrations;
    if (exit_handler && registrations < MOST_REGISTRATIONS && registrations++ < MOST_REGISTRATIONS)
        atexit(exit_handler);
}

CUresult link_cubin(const struct link_input *inputs, size_t count, struct jit_options options,
                    int extra, struct buffer *cubin)
{
    struct option_list list;
    copy_options(&list, options, extra);
    CUlinkState link;
    CUresult result = driver.cuLinkCreate_v2(list.count, list.names, list.values, &link);
    if (result != CUDA_SUCCESS)
        return result;
    register_exit_handler();
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = add_input(link, inputs[i]);
    void *linked;
    size_t size;
    if (result == CUDA_SUCCESS && (result = driver.cuLinkComplete(link, &linked, &size)) == 0)
        buffer_append(cubin, linked, size);
    driver.cuLinkDestroy(link);
    register_exit_handler();
    return cubin->failed ? CUDA_ERROR_OUT_OF_MEMORY : result;
}

#include "tap.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/table.h"
#include "ring.h"
#include "shim/cuda/linker.h"
#include "shim/session/session.h"

extern const char tap_ptx[] __attribute__((visibility("hidden")));

/* The tap must fit the registers of any kernel that calls vprintf, and none has fewer than this. */
enum { TAP_REGISTERS = 24 };

static pthread_mutex_t taps_lock = PTHREAD_MUTEX_INITIALIZER;
static struct table taps; /* By architecture. */

static struct buffer *compiled_tap(unsigned sm)
{
    pthread_mutex_lock(&taps_lock);
    struct buffer *tap = table_get(&taps, sm);
    pthread_mutex_unlock(&taps_lock);
    return tap;
}

bool tap_is_compiled(unsigned sm)
{
    return compiled_tap(sm) != NULL;
}

/* NULL if memory ran out. */
static char *copy_tap_source(void)
{
    const struct channel *channel = session_channel();
    char *source = strdup(tap_ptx);
    char *blame = source ? strstr(source, TAP_BLAME_SWITCH) : NULL;
    if (blame && channel && channel->options.blame)
        blame[strlen(TAP_BLAME_SWITCH)] = '1';
    return source;
}

/* A failure is kept in `taps` too, as an empty cubin, so that each load does not try again. */
static void compile_tap(unsigned sm)
{
    char *source = copy_tap_source();
    struct buffer *tap = source ? calloc(1, sizeof *tap) : NULL;
    if (!tap) {
        free(source);
        return;
    }
    struct link_input input = {CU_JIT_INPUT_PTX, source, strlen(source) + 1};
    struct jit_options options = {1, (int[]){CU_JIT_MAX_REGISTERS},
                                  (void *[]){(void *)TAP_REGISTERS}};
    link_cubin(&input, 1, options, 0, tap);
    free(source);

    pthread_mutex_lock(&taps_lock);
    if (table_get(&taps, sm) || !table_put(&taps, sm, tap)) {
        buffer_free(tap);
        free(tap);
    }
    pthread_mutex_unlock(&taps_lock);
}

const struct buffer *tap_cubin(unsigned sm)
{
    if (!tap_is_compiled(sm))
        compile_tap(sm);
    const struct buffer *tap = compiled_tap(sm);
    return tap && tap->size ? tap : NULL;
}

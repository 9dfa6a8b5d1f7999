#include "parameters.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/table.h"
#include "base/vector.h"
#include "protocol/warning.h"
#include "shim/cuda/driver.h"
#include "shim/session/session.h"

enum { INVALID_VALUE = 1, MOST_PARAMETER_BYTES = 1 << 15 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table layouts; /* By a hash of the parameters and the cubin. */

static struct parameter_layout *new_layout(const struct parameter *parameters, size_t count)
{
    struct parameter_layout *layout = calloc(1, sizeof *layout + count * sizeof *parameters);
    for (size_t i = 0; layout && i < count; i++) {
        layout->parameters[i] = parameters[i];
        size_t kept = argument_bytes_kept(parameters[i].size, layout->kept_bytes);
        layout->kept_count = (uint16_t)(layout->kept_count + (kept > 0));
        layout->kept_bytes = (uint16_t)(layout->kept_bytes + whole_words(kept));
    }
    return layout;
}

/* A new layout is posted under the lock, so that no thread's launch can overtake it. */
static const struct parameter_layout *intern(const struct parameter *parameters, size_t count,
                                             uint64_t cubin)
{
    size_t size = count * sizeof *parameters;
    uint64_t key = table_hash(parameters, size, cubin);
    pthread_mutex_lock(&lock);
    struct parameter_layout *layout = table_get(&layouts, key);
    if (!layout && (layout = new_layout(parameters, count))) {
        if (table_put(&layouts, key, layout)) {
            layout->id = (uint32_t)layouts.count;
            session_post(EVENT_PARAMETERS, &(struct event_parameters){layout->id, cubin},
                         sizeof(struct event_parameters), parameters, size);
        } else {
            free(layout);
            layout = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return layout;
}

/* The driver answers INVALID_VALUE past the last parameter, and may do so for a handle of the other
 * kind too. So the name queries, which each take one kind, choose the call. */
const struct parameter_layout *parameters_ask(const void *handle, bool is_cu_kernel, uint64_t cubin)
{
    static const struct parameter_layout untold;
    const char *name = NULL;
    bool is_function =
        !is_cu_kernel && driver.cuFuncGetName(&name, (CUfunction)handle) == CUDA_SUCCESS;
    CUresult result = is_function ? CUDA_SUCCESS : driver.cuKernelGetName(&name, (CUkernel)handle);
    bool is_named = result == CUDA_SUCCESS;
    VECTOR(struct parameter) found = {0};
    for (size_t end = 0, offset = 0, size = 0; result == CUDA_SUCCESS; end = offset + size) {
        result = is_function
                     ? driver.cuFuncGetParamInfo((CUfunction)handle, found.count, &offset, &size)
                     : driver.cuKernelGetParamInfo((CUkernel)handle, found.count, &offset, &size);
        if (result != CUDA_SUCCESS)
            break;
        if (!size || offset < end || size > MOST_PARAMETER_BYTES ||
            offset > MOST_PARAMETER_BYTES - size)
            result = CUDA_ERROR_NOT_FOUND;
        else if (!vector_push(&found, (struct parameter){(uint16_t)offset, (uint16_t)size}))
            result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    const struct parameter_layout *layout = NULL;
    if (is_named && result == INVALID_VALUE) {
        layout = intern(found.items, found.count, cubin);
    } else {
        trace("no parameters for %s %p: %s at index %zu", is_named ? name : "kernel", handle,
              driver_error_name(result), found.count);
        if (result != CUDA_ERROR_OUT_OF_MEMORY && !driver_error_is_fatal(result))
            layout = &untold;
    }
    vector_free(&found);
    return layout;
}

const struct parameter_layout *parameters_of_transfer(unsigned count)
{
    static const struct parameter addresses[] = {{0, sizeof(void *)},
                                                 {sizeof(void *), sizeof(void *)}};
    static const struct parameter_layout *_Atomic known[2];
    if (!known[count - 1])
        known[count - 1] = intern(addresses, count, 0);
    return known[count - 1];
}

/* The variables are read at each load, since torch.compile sets TRITON_CACHE_DIR as it runs. */
uint64_t parameters_note_cubin(struct span cubin)
{
    const char *cache = getenv("TRITON_CACHE_DIR");
    const char *home = getenv("TRITON_HOME");
    if (!home || !*home)
        home = getenv("HOME");
    struct buffer folder = {0};
    if (cache && *cache)
        buffer_puts(&folder, cache);
    else if (home && *home)
        buffer_printf(&folder, "%s/.triton/cache", home);
    char *path = folder.size ? realpath(buffer_string(&folder), NULL) : NULL;
    struct event_cubin event = {path ? span_hash(cubin, 0) : 0, cubin.size};
    if (path)
        session_post(EVENT_CUBIN, &event, sizeof event, path, strlen(path));
    free(path);
    buffer_free(&folder);
    return event.hash;
}

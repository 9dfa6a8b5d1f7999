/* What the Python package calls. src/python/cuscribe/_library.py is the other side. */
#include <stdio.h>

#include "hook.h"
#include "lifecycle.h"
#include "shim/buffers/brackets.h"
#include "shim/context/streams.h"
#include "shim/session/echo.h"
#include "shim/session/marks.h"

enum settling { SETTLED, NOT_RECORDING, BYPASSED, GRAPH_IS_OPEN, GPU_ERROR, NO_LOG };

struct log_end {
    uint64_t size, members;
    char path[PATH_MAX];
};

EXPORT void cuscribe_set_marks(uint32_t of_process, const struct python_layout *layout);
EXPORT enum settling cuscribe_settle(bool awaits_gpu, struct log_end *end);
EXPORT const char *cuscribe_watch(uint64_t address, const char *label, const char *shape,
                                  uint32_t *id);
EXPORT void cuscribe_unwatch(uint32_t id);

void cuscribe_set_marks(uint32_t of_process, const struct python_layout *layout)
{
    marks_set(of_process, layout);
}

/* Returns NULL, or what was expected of the buffer. */
const char *cuscribe_watch(uint64_t address, const char *label, const char *shape, uint32_t *id)
{
    if (!session_is_open() || !lifecycle_begin_setup())
        return "memory on a GPU that this process uses";
    const char *expected = watch_begin(address, label, shape, id);
    if (!expected)
        are_buffers_wanted = true;
    lifecycle_end_setup();
    return expected;
}

void cuscribe_unwatch(uint32_t id)
{
    if (session_is_open())
        watch_end(id);
}

/* Calls cuCtxSynchronize through our own hook, so that the wait counts as the application's. */
static CUresult synchronize(const struct cuda_context *context)
{
    struct hook *hook = hooks;
    while (strcmp(hook->name, "cuCtxSynchronize") != 0)
        hook++;
    struct saved_context saved = driver_enter(context->handle);
    CUresult result = hook_run(hook, &(struct hooked_call){0});
    driver_leave(saved);
    return result;
}

/* No context is synchronised during a stream capture, since that would invalidate the graph. */
static enum settling await_printing_launches(void)
{
    enum settling outcome = SETTLED;
    HOLD_EACH_CONTEXT (context, WITHOUT_GREEN) {
        if (context->printing_stream && !context->has_faulted) {
            if (open_captures)
                outcome = GRAPH_IS_OPEN;
            else if (synchronize(context) != CUDA_SUCCESS)
                outcome = GPU_ERROR;
        }
    }
    return outcome;
}

static bool has_unseen_context(void)
{
    CUcontext current = NULL;
    return driver_attach() && driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current;
}

/* Returns once the log has all that was printed so far and, with `awaits_gpu`, all that the
 * launches so far will print. `*end` is left unchanged if there is no log yet. */
enum settling cuscribe_settle(bool awaits_gpu, struct log_end *end)
{
    if (!session_is_open())
        return session_is_over()                            ? NOT_RECORDING
               : has_unseen_context() && !session_is_open() ? BYPASSED
                                                            : SETTLED;
    const struct channel *channel = session_channel();
    enum settling outcome = awaits_gpu ? await_printing_launches() : SETTLED;
    if (!echo_await(POST(EVENT_SYNC, &(struct event_sync){.to_disk = true}), ECHO_ALL))
        return NOT_RECORDING;
    end->size = channel->log_size;
    end->members = channel->log_members;
    snprintf(end->path, sizeof end->path, "%s", channel->log_path);
    return *end->path ? outcome : NO_LOG;
}

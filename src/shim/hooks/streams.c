/* The calls that end a stream, or turn it to capture and back. */

#include "shim/context/streams.h"
#include "rows.h"
#include "shim/context_tracking.h"
#include "shim/progress/end_events.h"
#include "shim/progress/sync.h"
#include "shim/session/session.h"

/* Its work goes on, and only an end event can tell any more when that has ended. */
CUresult on_stream_destroy(const struct hooked_call *call)
{
    CUstream handle = call->args[0];
    bool is_created = (uintptr_t)handle > CU_STREAM_PER_THREAD;
    struct stream_ref target =
        is_created ? stream_resolve(handle, false, true) : (struct stream_ref){0};
    struct stream_state *stream = target.context ? streams_find(target.context, target.key) : NULL;
    if (stream) {
        if (stream->call_counts && !stream_is_capturing(handle, false, true))
            end_event_record(&target, false);
        end_events_close_stream(target.context, target.key);
        streams_forget(stream);
    }
    return call_forward(call);
}

/* A capture that ends in an unforeseen error stays counted, which costs only the question to the
 * driver. */
CUresult on_capture_begin(const struct hooked_call *call)
{
    open_captures++;
    CUresult result = call_forward(call);
    open_captures -= result != CUDA_SUCCESS;
    return result;
}

/* One that began past our hooks must not hide another. */
CUresult on_capture_end(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    enum { INVALIDATED = 901, UNJOINED = 904 };
    bool has_ended = result == CUDA_SUCCESS || result == INVALIDATED || result == UNJOINED;
    for (int open = open_captures;
         has_ended && open > 0 && !atomic_compare_exchange_weak(&open_captures, &open, open - 1);)
        ;
    return result;
}

/* A callback may not call the driver, and this does not. */
static void await_echo(CUstream stream, CUresult status, void *unused)
{
    (void)stream, (void)status, (void)unused;
    sync_flush();
}

/* (stream, ...). Under capture, the driver would refuse ours and spoil the application's capture.
 */
CUresult on_callback(const struct hooked_call *call)
{
    const struct channel *channel = session_channel();
    CUstream stream = stream_handle(call->args[0], call->per_thread);
    if (channel && channel->options.echo != ECHO_OFF && sync_has_printing_launch() &&
        !stream_is_capturing(stream, false, true))
        driver.cuStreamAddCallback(stream, await_echo, NULL, 0);
    return call_forward(call);
}

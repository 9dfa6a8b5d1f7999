/* The hooks that destroy a stream, and that begin and end its capture. */

#include "shim/context/streams.h"
#include "rows.h"
#include "shim/context_tracking.h"
#include "shim/progress/end_events.h"

/* A destroyed stream's work goes on, and only an end event can tell when that work has ended. */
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

/* A capture that ends with an unforeseen error stays in `open_captures`. The only cost is that
 * launches ask the driver whether their stream is capturing. */
CUresult on_capture_begin(const struct hooked_call *call)
{
    open_captures++;
    CUresult result = call_forward(call);
    open_captures -= result != CUDA_SUCCESS;
    return result;
}

/* `open_captures` never goes below 0: the end of a capture that began past our hooks must not hide
 * a later capture. */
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

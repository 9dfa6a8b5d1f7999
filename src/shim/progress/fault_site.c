#include "fault_site.h"

#include <inttypes.h>

#include "protocol/warning.h"
#include "shim/code/modules.h"
#include "shim/context/rings.h"
#include "shim/cuda/warp_errors.h"
#include "shim/session/session.h"

void fault_site_post(const struct cuda_context *context, CUresult result)
{
    struct warp_error error;
    if (!warp_errors_first(&error) || error.code != result)
        return;
    const struct ring *ring = context->ring;
    size_t entry_word = ring ? ring->entry_word : USUAL_ENTRY_WORD;
    struct nearest_kernel nearest = modules_nearest_kernel(context, error.pc, entry_word);
    struct event_warp_error event = {context->id, nearest.sm,    error.pc,    error.address,
                                     nearest.id,  nearest.entry, nearest.code};
    trace("context %u: warp error at pc %#" PRIx64 " for address %#" PRIx64 "; by word %zu of %zu "
          "functions, the nearest kernel begins at %#" PRIx64 "; its code is %#" PRIx64
          ", or a graft of %zu bytes",
          context->id, error.pc, error.address, entry_word, nearest.searched, nearest.entry,
          nearest.code, nearest.graft.size);
    session_post(EVENT_WARP_ERROR, &event, sizeof event, nearest.graft.data,
                 nearest.graft.failed ? 0 : nearest.graft.size);
    buffer_free(&nearest.graft);
}

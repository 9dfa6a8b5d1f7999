/* The calls that launch one kernel. */
#include "rows.h"
#include "shim/hot.h"
#include "shim/launch.h"

static inline CUresult launch_kernel(const struct call *call, struct launch *launch,
                                     const unsigned grid[3], const unsigned block[3],
                                     CUstream stream)
{
    launch_begin(launch, launch->handle, grid, block, stream, call->per_thread);
    CUresult result = call_forward(call);
    launch_end(launch, result);
    return result;
}

/* (kernel, three of grid, three of block, shared bytes, stream, ...) */
HOT_CODE CUresult on_launch(const struct call *call)
{
    unsigned grid[] = {call_int(call, 1), call_int(call, 2), call_int(call, 3)};
    unsigned block[] = {call_int(call, 4), call_int(call, 5), call_int(call, 6)};
    struct launch launch = {call->args[0], .shared_bytes = call_int(call, 7)};
    return launch_kernel(call, &launch, grid, block, call->args[8]);
}

static inline bool is_dependent(const struct launch_config *config)
{
    enum { PROGRAMMATIC_STREAM_SERIALIZATION = 6 };
    for (unsigned i = 0; config->attributes && i < config->attribute_count; i++) {
        const struct launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == PROGRAMMATIC_STREAM_SERIALIZATION && attribute->value[0])
            return true;
    }
    return false;
}

/* (configuration, kernel, ...) */
HOT_CODE CUresult on_launch_configured(const struct call *call)
{
    const struct launch_config *config = call->args[0];
    if (!config)
        return call_forward(call);
    struct launch launch = {call->args[1], config->shared_bytes,
                            .is_dependent = is_dependent(config)};
    return launch_kernel(call, &launch, config->grid, config->block, config->stream);
}

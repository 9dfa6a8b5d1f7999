/* The hooks that allocate, map and free memory. The driver answers no question about an address
 * after a fault, so the recorder is told of each change as it is made. Every call that can put
 * memory at a freed address is hooked, or that memory would pass for freed. */
#include "graph_nodes.h"
#include "rows.h"
#include "shim/buffers/brackets.h"
#include "shim/context_tracking.h"
#include "shim/session/session.h"

/* The id of the context whose end frees what the calling thread allocates; 0 if unknown. */
static uint32_t owning_context(void)
{
    struct cuda_context *context = contexts_only();
    CUcontext handle = NULL;
    if (!context && driver.cuCtxGetCurrent(&handle) == CUDA_SUCCESS)
        context = context_known(handle);
    return context ? context->owner->id : 0;
}

static void post_allocation_event(struct event_allocation event)
{
    POST(EVENT_ALLOCATION, &event);
    if (are_buffers_wanted)
        brackets_note_allocation(event.kind, event.address, event.size);
}

static void post_allocation(enum memory_kind kind, uint64_t address, uint64_t size)
{
    uint32_t context = kind <= MEMORY_REGISTERED ? owning_context() : 0;
    post_allocation_event((struct event_allocation){address, size, .kind = kind, context});
}

/* The address or size that a call has stored through argument `index`, which may be null. */
static uint64_t result_in(const struct hooked_call *call, size_t index)
{
    return call->args[index] ? *(const uint64_t *)call->args[index] : 0;
}

/* cuMemAlloc*(&address, size, ...) */
static CUresult allocate(const struct hooked_call *call, enum memory_kind kind)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        post_allocation(kind, result_in(call, 0), call_size(call, 1));
    return result;
}

CUresult on_allocate(const struct hooked_call *call)
{
    return allocate(call, MEMORY_DEVICE);
}

CUresult on_allocate_managed(const struct hooked_call *call)
{
    return allocate(call, MEMORY_MANAGED);
}

CUresult on_allocate_pinned(const struct hooked_call *call)
{
    return allocate(call, MEMORY_PINNED);
}

/* cuMemAllocPitch(&address, &pitch, width, height, ...) */
CUresult on_allocate_pitched(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        post_allocation(MEMORY_DEVICE, result_in(call, 0), result_in(call, 1) * call_size(call, 3));
    return result;
}

/* cuMemHostRegister(address, size, ...) and cuMemMap(address, size, ...) */
static CUresult adopt(const struct hooked_call *call, enum memory_kind kind)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        post_allocation(kind, call_size(call, 0), call_size(call, 1));
    return result;
}

CUresult on_register(const struct hooked_call *call)
{
    return adopt(call, MEMORY_REGISTERED);
}

CUresult on_map(const struct hooked_call *call)
{
    watches_note_mapping();
    return adopt(call, MEMORY_MAPPED);
}

/* The context and key of the stream that the call's row names; zeros if the context is unknown. */
static struct stream_place stream_of(const struct hooked_call *call)
{
    struct stream_ref target =
        stream_resolve(call->args[ROW_STREAM_INDEX(call->flags)], call->per_thread, false);
    return target.context ? (struct stream_place){target.context->id, target.key}
                          : (struct stream_place){0};
}

static bool is_captured(const struct hooked_call *call)
{
    return stream_is_capturing(call->args[ROW_STREAM_INDEX(call->flags)], call->per_thread, false);
}

/* cuMemAlloc*Async(&address, size, ...) */
CUresult on_allocate_in_stream(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && is_captured(call))
        post_allocation(MEMORY_GRAPH, result_in(call, 0), call_size(call, 1));
    else if (result == CUDA_SUCCESS)
        post_allocation_event((struct event_allocation){result_in(call, 0), call_size(call, 1),
                                                        stream_of(call), .kind = MEMORY_POOL});
    return result;
}

/* cuGraphAddMemAllocNode(&node, graph, dependencies, count, &parameters) */
CUresult on_add_allocation_node(const struct hooked_call *call)
{
    const struct allocation_node *node = call->args[4];
    CUresult result = on_add_plain_node(call);
    if (result == CUDA_SUCCESS)
        post_allocation(MEMORY_GRAPH, node->address, node->size);
    return result;
}

static CUresult add_node(const struct hooked_call *call, size_t count_at)
{
    const struct any_node *node = call->args[count_at + 1];
    CUresult result = forward_behind_brackets(call, on_plain, 2, count_at);
    if (result == CUDA_SUCCESS && node->type == CU_GRAPH_NODE_ALLOCATION)
        post_allocation(MEMORY_GRAPH, node->allocation.address, node->allocation.size);
    return result;
}

/* cuGraphAddNode(&node, graph, dependencies, count, &parameters) */
CUresult on_add_node(const struct hooked_call *call)
{
    return add_node(call, 3);
}

/* cuGraphAddNode_v2(&node, graph, dependencies, edges, count, &parameters) */
CUresult on_add_node_v2(const struct hooked_call *call)
{
    return add_node(call, 4);
}

/* Posts the range around `address`, for a call that does not give a size. */
static void post_range(enum memory_kind kind, CUdeviceptr address)
{
    struct pointer_attributes memory = pointer_attributes_of(address);
    if (address - memory.base < memory.size)
        post_allocation(kind, memory.base, memory.size);
    else
        post_allocation(kind, address, 1);
}

/* Calls whose first argument receives the address of another process's or API's memory. */
CUresult on_import(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && result_in(call, 0))
        post_range(MEMORY_IMPORTED, result_in(call, 0));
    return result;
}

/* cuMemHostGetDevicePointer(&address, host address, ...). On most machines the two are equal. */
CUresult on_device_pointer(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && result_in(call, 0) != call_size(call, 1))
        post_allocation(MEMORY_IMPORTED, result_in(call, 0), 1);
    return result;
}

/* cu*GetGlobal(&address, &size, ...), either of which may be null. */
static CUresult find_variable(const struct hooked_call *call, handler *forward)
{
    uint64_t size = 0;
    struct hooked_call sized = *call;
    if (call->args[0] && !call->args[1])
        sized.args[1] = &size;
    CUresult result = forward(&sized);
    if (result == CUDA_SUCCESS)
        post_allocation(MEMORY_VARIABLE, result_in(&sized, 0), result_in(&sized, 1));
    return result;
}

CUresult on_module_variable(const struct hooked_call *call)
{
    return find_variable(call, on_plain);
}

CUresult on_library_variable(const struct hooked_call *call)
{
    return find_variable(call, on_possible_flush);
}

/* Calls that open memory to another process or device. A watch may begin later, so this is always
 * noted. */
CUresult on_export(const struct hooked_call *call)
{
    watches_note_export();
    return on_plain(call);
}

/* The first argument of each call that frees is the address. */
static CUresult release(const struct hooked_call *call, handler *forward, enum free_order order,
                        uint64_t size)
{
    struct event_free event = {call_size(call, 0), size, session_last_event(), .order = order};
    if (are_buffers_wanted && event.address)
        watches_note_free(event.address, size, order == FREE_IN_STREAM && is_captured(call));
    CUresult result = forward(call);
    if (result != CUDA_SUCCESS || !event.address || (order == FREE_IN_STREAM && is_captured(call)))
        return result;
    if (order == FREE_IN_STREAM)
        event.stream = stream_of(call);
    event.time = clock_now();
    POST(EVENT_FREE, &event);
    return result;
}

CUresult on_free(const struct hooked_call *call)
{
    return release(call, on_flush_point, FREE_AFTER_WORK, 1);
}

CUresult on_free_in_stream(const struct hooked_call *call)
{
    return release(call, on_plain, FREE_IN_STREAM, 1);
}

/* cuMemUnmap(address, size), which may cover several mappings. */
CUresult on_unmap(const struct hooked_call *call)
{
    return release(call, on_possible_flush, FREE_AT_ONCE, call_size(call, 1));
}

/* cuMemSetAccess(address, size, descriptions, count) */
CUresult on_set_access(const struct hooked_call *call)
{
    enum { LOCATION_DEVICE = 1 };
    const struct {
        int location_type;
        CUdevice device;
        int access;
    } *descriptions = call->args[2];
    for (size_t i = 0; are_buffers_wanted && descriptions && i < call_size(call, 3); i++)
        if (descriptions[i].location_type == LOCATION_DEVICE && !descriptions[i].access)
            watches_note_closing(call_size(call, 0), call_size(call, 1), descriptions[i].device);
    return call_forward(call);
}

/*
 * The hooks of the work in a stream that is no launch. A copy or a memset can fault like a kernel,
 * if its memory is unmapped or returned to a pool before it runs. So it is posted like a launch,
 * and can be a suspect. Most need not be posted: memory from cuMemAlloc, and pinned memory, is
 * freed only by calls that first wait for the context's work.
 *
 * Waits for a value and host callbacks are posted too. Otherwise a stream that stands at one would
 * look empty, and a hang would be laid on a kernel in another stream.
 */
#include "rows.h"
#include "shim/buffers/brackets.h"
#include "shim/launch/launch.h"
#include "shim/progress/sync.h"
#include "shim/session/session.h"
#include "waits.h"

struct transfer_call {
    enum operation operation;
    /* The first `operands` arguments are the addresses; 0 for a call that passes them in another
     * way. */
    unsigned operands;
    unsigned may_be_host; /* A bit for each operand that may be in pageable memory. */
    uint64_t bytes;
    bool is_awaited; /* If it has no stream, the call returns when the copy is done. */
};

/* Whether a transfer of `bytes` at `address` cannot fault. Memory with no type is pageable, and the
 * driver stages that on the CPU. Mapped and pooled memory belongs to no context, and so is unsafe.
 * A context that has faulted starts nothing more. */
static bool is_safe(const struct cuda_context *context, const void *address, uint64_t bytes,
                    bool may_be_host)
{
    struct pointer_attributes memory = pointer_attributes_of((uintptr_t)address);
    if (memory.result != CUDA_SUCCESS)
        return driver_error_is_fatal(memory.result);
    if (!memory.is_known)
        return may_be_host;
    uint64_t offset = (uintptr_t)address - memory.base;
    return memory.holder == context->owner->handle && offset <= memory.size &&
           bytes <= memory.size - offset;
}

static bool can_fault(const struct hooked_call *call, const struct transfer_call *transfer,
                      const struct cuda_context *context)
{
    if (context->owner->has_faulted || (transfer->operands && !transfer->bytes))
        return false;
    for (unsigned i = 0; i < transfer->operands; i++)
        if (!is_safe(context, call->args[i], transfer->bytes, transfer->may_be_host >> i & 1))
            return true;
    return !transfer->operands;
}

/* Stock CUDA prints its FIFO at a copy without a stream, and at such a memset only in some cases. A
 * copy in a stream proves nothing, but blocks if its memory is pageable, which is where PyTorch
 * meets a hang. */
static CUresult forward(const struct hooked_call *call, const struct transfer_call *transfer,
                        const struct stream_ref *target, bool has_stream)
{
    if (transfer->operation == OPERATION_MEMSET)
        return has_stream ? call_forward(call) : on_possible_flush(call);
    if (has_stream)
        return wait_forward(call, target->context, target->key, &(uint64_t){0});
    return transfer->is_awaited && transfer->bytes ? wait_for_stream(call, target, NULL)
                                                   : on_flush_point(call);
}

static CUresult transfer(const struct hooked_call *call, struct transfer_call facts)
{
    unsigned stream_at = ROW_STREAM_INDEX(call->flags);
    CUstream stream = stream_at ? call->args[stream_at] : NULL;
    void *const addresses[] = {(void *)&call->args[0], (void *)&call->args[1]};
    struct launch_call launch = {.operation = facts.operation,
                                 .bytes = facts.bytes,
                                 .written = {call_size(call, 0), facts.operands ? facts.bytes : 0},
                                 .arguments = {addresses, NULL},
                                 .operands = facts.operands};
    bool has_target = launch_find_target(&launch, stream, call->per_thread, false);
    launch_open_bracket(&launch, false);
    bool is_posted =
        has_target && (launch.bracket || can_fault(call, &facts, launch.target.context));
    if (is_posted)
        launch_begin_transfer(&launch);
    launch_queue_bracket(&launch);
    CUresult result = forward(call, &facts, &launch.target, stream_at);
    bool is_under_way = result == CUDA_SUCCESS && (stream_at || !facts.is_awaited);
    if (is_posted || launch.bracket)
        launch_end_transfer(&launch, is_under_way || driver_error_is_fatal(result));
    return result;
}

/* cuMemcpy*(to, from, bytes, ...) */
static CUresult copy(const struct hooked_call *call, bool may_be_to_host, bool may_be_from_host)
{
    return transfer(
        call, (struct transfer_call){OPERATION_COPY, 2,
                                     (may_be_to_host ? 1U : 0) | (may_be_from_host ? 2U : 0),
                                     call_size(call, 2), may_be_to_host && !may_be_from_host});
}

CUresult on_copy(const struct hooked_call *call)
{
    return copy(call, true, true);
}

CUresult on_copy_to_host(const struct hooked_call *call)
{
    return copy(call, true, false);
}

CUresult on_copy_from_host(const struct hooked_call *call)
{
    return copy(call, false, true);
}

CUresult on_copy_on_device(const struct hooked_call *call)
{
    return copy(call, false, false);
}

CUresult on_other_copy(const struct hooked_call *call)
{
    return transfer(call, (struct transfer_call){.operation = OPERATION_COPY});
}

/* cuMemsetD*(to, value, count, ...) */
static CUresult set(const struct hooked_call *call, unsigned width)
{
    return transfer(
        call, (struct transfer_call){OPERATION_MEMSET, 1, .bytes = width * call_size(call, 2)});
}

CUresult on_memset_8(const struct hooked_call *call)
{
    return set(call, 1);
}

CUresult on_memset_16(const struct hooked_call *call)
{
    return set(call, 2);
}

CUresult on_memset_32(const struct hooked_call *call)
{
    return set(call, 4);
}

CUresult on_other_memset(const struct hooked_call *call)
{
    return transfer(call, (struct transfer_call){.operation = OPERATION_MEMSET});
}

/* The types of struct memory_operation that write. */
enum { WRITE_VALUE_32 = 2, WRITE_VALUE_64 = 5 };

/* Only a call that writes to a watched buffer gets a bracket, which would chain a wait for a value
 * ahead of the work that is to write the value. */
static CUresult forward_operation(const struct hooked_call *call, enum operation operation,
                                  CUstream stream, const struct memory_operation *parts,
                                  size_t count)
{
    struct launch_call launch = {.operation = operation};
    if (!launch_find_target(&launch, stream, call->per_thread, false) ||
        launch.target.context->owner->has_faulted)
        return call_forward(call);
    if (are_buffers_wanted && !count)
        watches_note_unchecked_work();
    for (size_t i = 0; are_buffers_wanted && parts && i < count && !launch.bracket; i++) {
        launch.written = (struct written_range){parts[i].address, sizeof(uint64_t)};
        if (parts[i].type == WRITE_VALUE_32 || parts[i].type == WRITE_VALUE_64)
            launch_open_bracket(&launch, false);
        else
            watches_note_unchecked_work();
    }
    launch_begin_transfer(&launch);
    launch_queue_bracket(&launch);
    CUresult result = call_forward(call);
    launch_end_transfer(&launch, result == CUDA_SUCCESS);
    return result;
}

/* cuStreamWriteValue*(stream, address, ...) */
CUresult on_write_value(const struct hooked_call *call)
{
    struct memory_operation write = {WRITE_VALUE_64, .address = call_size(call, 1)};
    return forward_operation(call, OPERATION_MEMORY, call->args[0], &write, 1);
}

/* cuStreamWaitValue*(stream, ...) */
CUresult on_wait_for_value(const struct hooked_call *call)
{
    return forward_operation(call, OPERATION_MEMORY, call->args[0], NULL, 0);
}

/* cuStreamBatchMemOp(stream, count, operations, ...) */
CUresult on_memory_operations(const struct hooked_call *call)
{
    return forward_operation(call, OPERATION_MEMORY, call->args[0], call->args[2],
                             call_int(call, 1));
}

/* cuWaitExternalSemaphoresAsync(semaphores, parameters, count, stream) */
CUresult on_semaphores(const struct hooked_call *call)
{
    return forward_operation(call, OPERATION_MEMORY, call->args[3], NULL, 0);
}

/* await_echo() runs as a stream callback, and so must make no driver call. */
static void await_echo(CUstream stream, CUresult status, void *unused)
{
    (void)stream, (void)status, (void)unused;
    sync_flush();
}

/* cuLaunchHostFunc(stream, ...) and cuStreamAddCallback(stream, ...). Stock CUDA prints what is
 * pending before it runs a host function, so a callback of ours goes ahead and waits for the echo.
 * Under capture the driver would refuse our callback, and spoil the application's capture. */
CUresult on_callback(const struct hooked_call *call)
{
    const struct channel *channel = session_channel();
    CUstream stream = stream_handle(call->args[0], call->per_thread);
    if (channel && channel->options.echo != ECHO_OFF && sync_has_printing_launch() &&
        !stream_is_capturing(stream, false, true))
        driver.cuStreamAddCallback(stream, await_echo, NULL, 0);
    return forward_operation(call, OPERATION_CALLBACK, call->args[0], NULL, 0);
}

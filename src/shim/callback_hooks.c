/*
 * Hooks on the calls that queue a host function. Stock CUDA prints what is pending before it runs
 * one, so a callback of ours goes ahead of it and waits for the echo.
 */
#include "hook.h"
#include "session.h"
#include "sync.h"

/* A callback may not call the driver, and this does not. */
static void await_echo(CUstream stream, CUresult status, void *unused)
{
    (void)stream, (void)status, (void)unused;
    sync_flush();
}

/* Under capture, the driver would refuse ours and spoil the application's capture. */
static void before_callback(CUstream stream, bool per_thread)
{
    const struct channel *channel = session_channel();
    if (channel && channel->options.echo != ECHO_OFF && sync_has_printer_in_flight() &&
        !queue_is_capturing(stream, per_thread, true))
        driver.cuStreamAddCallback(queue_stream(stream, per_thread), await_echo, NULL, 0);
}

// clang-format off
HOOK_WITH_TWIN(cuStreamAddCallback, _ptsz,
     (CUstream stream, stream_callback *callback, void *argument, unsigned flags),
     (stream, callback, argument, flags), before_callback(stream, per_thread), NOTHING)
HOOK_WITH_TWIN(cuLaunchHostFunc, _ptsz, (CUstream stream, host_function *function, void *argument),
     (stream, function, argument), before_callback(stream, per_thread), NOTHING)
// clang-format on

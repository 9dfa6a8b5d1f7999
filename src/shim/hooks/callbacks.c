/*
 * The calls that queue a host function. Stock CUDA prints what is pending before it runs
 * one, so a callback of ours goes ahead of it and waits for the echo.
 */
#include "rows.h"
#include "shim/session.h"
#include "shim/streams.h"
#include "shim/sync.h"

/* A callback may not call the driver, and this does not. */
static void await_echo(CUstream stream, CUresult status, void *unused)
{
    (void)stream, (void)status, (void)unused;
    sync_flush();
}

/* (stream, ...). Under capture, the driver would refuse ours and spoil the application's capture.
 */
CUresult on_callback(const struct call *call)
{
    const struct channel *channel = session_channel();
    CUstream stream = queue_stream(call->args[0], call->per_thread);
    if (channel && channel->options.echo != ECHO_OFF && sync_has_printer_in_flight() &&
        !queue_is_capturing(stream, false, true))
        driver.cuStreamAddCallback(stream, await_echo, NULL, 0);
    return call_forward(call);
}

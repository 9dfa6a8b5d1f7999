#include "monitor.h"

#include "base/thread.h"
#include "core_abort.h"
#include "end_events.h"
#include "protocol/timing.h"
#include "shim/context/contexts.h"
#include "shim/session/session.h"
#include "sync.h"

/* The monitor sets `is_in_driver` and then reads `is_stopped`, and monitor_stop() does the reverse.
 * So at least one of the two threads sees the other's write. */
static atomic_bool is_stopped, is_in_driver;

/* Returns whether a context has a fault that is not reported yet. The first look leaves a fault
 * unreported (`reports` is false), so that the application's own call can meet it and be named. */
static bool look_for_faults(bool reports)
{
    bool has_fault = false;
    HOLD_EACH_CONTEXT (each, WITHOUT_GREEN) {
        if (each->has_faulted || context_was_replaced(each, each->handle))
            continue;
        CUresult result = sync_ask_for_fault(each);
        if (result != CUDA_SUCCESS && reports)
            sync_report_fault(each, result, NULL);
        has_fault |= result != CUDA_SUCCESS && !reports;
    }
    return has_fault;
}

/* Sleeps between rounds, for longer as `idle_for` grows, so that end events that stay pending are
 * polled ever less often. */
static void rest(uint32_t rings, uint64_t idle_for, bool has_pending, uint64_t longest)
{
    uint64_t pause = MONITOR_BUSY_INTERVAL + idle_for / 16;
    if (!has_pending && idle_for > MONITOR_IDLE_INTERVAL)
        bell_wait(&end_event_bell, rings, longest);
    else
        clock_sleep(pause < MONITOR_IDLE_INTERVAL / 10 ? pause : MONITOR_IDLE_INTERVAL / 10);
}

static void *monitor(void *unused)
{
    pthread_setname_np(pthread_self(), "cuscribe-watch");
    is_in_hook = true; /* Another preload may route our own driver calls back to our hooks. */
    struct channel *channel = session_channel();
    uint64_t next_look = 0, last_change = 0;
    bool has_fault = false;
    for (enum end_events before = END_EVENTS_NONE;;) {
        uint32_t rings = end_event_bell.rings;
        is_in_driver = true;
        if (is_stopped)
            break;
        core_abort_if_faulted(CUDA_SUCCESS);
        fault_queue_peek(&(struct fault_entry){0}); /* Removes harmless entries. */
        enum end_events found = end_events_poll();
        uint64_t now = clock_now();
        if (now >= next_look) {
            has_fault = look_for_faults(has_fault);
            next_look = now + (has_fault ? FAULT_REPORT_DELAY : MONITOR_IDLE_INTERVAL);
        }
        is_in_driver = false;
        channel->monitor_rounds++;
        if (found == END_EVENTS_COMPLETED || found != before)
            last_change = now;
        before = found;
        rest(rings, now - last_change, found != END_EVENTS_NONE, next_look - now);
    }
    is_in_driver = false;
    return unused;
}

void monitor_start(void)
{
    if (thread_start(NULL, monitor, NULL))
        return;
    session_channel()->lacks_end_events = true;
}

void monitor_stop(void)
{
    is_stopped = true;
    for (uint64_t since = clock_now(); is_in_driver && clock_now() - since < EXIT_QUIET_TIMEOUT;)
        clock_pause(since);
}

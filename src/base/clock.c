#include "clock.h"

#include <sched.h>

void clock_sleep(uint64_t nanoseconds)
{
    struct timespec span = clock_span(nanoseconds);
    nanosleep(&span, NULL);
}

void clock_pause(uint64_t since)
{
    uint64_t waited = clock_now() - since;
    if (waited < 200 * MICROSECOND)
        sched_yield();
    else
        clock_sleep(waited < 16 * MILLISECOND ? waited / 16 : MILLISECOND);
}

uint64_t watchdog_idle_time(struct watchdog *watchdog, uint64_t value)
{
    const uint64_t longest_step = 250 * MILLISECOND;
    uint64_t now = clock_now();
    uint64_t step = now - watchdog->looked_at;
    if (!watchdog->looked_at || value != watchdog->value)
        watchdog->idle_for = 0;
    else
        watchdog->idle_for += step < longest_step ? step : longest_step;
    watchdog->value = value;
    watchdog->looked_at = now;
    return watchdog->idle_for;
}

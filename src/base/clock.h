/* Time in nanoseconds, and helpers for loops that poll. */
#ifndef CUSCRIBE_CLOCK_H
#define CUSCRIBE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* Nanoseconds on the clock that the shim and the recorder share. */
static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_span(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

/* A signal can cut the sleep short. */
void clock_sleep(uint64_t nanoseconds);

/* Pauses between two polls of a loop that began at `since`: only a yield at first, and then a sleep
 * that grows to a millisecond. */
void clock_pause(uint64_t since);

/* Measures how long a counter has not changed. A zeroed struct starts at its first use. */
struct watchdog {
    uint64_t value;
    uint64_t looked_at;
    uint64_t idle_for;
};

/* Takes the counter's current value, and returns how long it has had that value. A long gap between
 * two calls counts only in part, because the caller itself may have been stopped meanwhile. */
uint64_t watchdog_idle_time(struct watchdog *watchdog, uint64_t value);

#endif

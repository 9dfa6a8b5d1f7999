#include "lifetime.h"

#include "base/clock.h"

/* `state` packs three counts, lowest first: holds, suspensions, and changes. A beginning and an end
 * are each a change, so that count is odd during a life. */
#define HOLD UINT64_C(1)
#define SUSPENSION (UINT64_C(1) << 18)
#define CHANGE (UINT64_C(1) << 32)

static uint32_t life_of(uint64_t state)
{
    return state & CHANGE ? (uint32_t)(state / CHANGE) : 0;
}

static uint64_t suspensions_of(uint64_t state)
{
    return state % CHANGE / SUSPENSION;
}

void lifetime_begin(struct lifetime *lifetime)
{
    lifetime->state = (lifetime->state / CHANGE + 1) * CHANGE;
}

uint32_t lifetime_current(const struct lifetime *lifetime)
{
    return life_of(lifetime->state);
}

bool lifetime_hold(struct lifetime *lifetime)
{
    for (uint64_t state = lifetime->state; life_of(state) && !suspensions_of(state);)
        if (atomic_compare_exchange_weak(&lifetime->state, &state, state + HOLD))
            return true;
    return false;
}

void lifetime_release(struct lifetime *lifetime)
{
    lifetime->state -= HOLD;
}

static bool add_during(struct lifetime *lifetime, uint32_t life, uint64_t amount)
{
    for (uint64_t state = lifetime->state; life && life_of(state) == life;)
        if (atomic_compare_exchange_weak(&lifetime->state, &state, state + amount))
            return true;
    return false;
}

/* await_holds() also returns once a later life has begun, whose holds are not the caller's
 * concern. */
static void await_holds(const struct lifetime *lifetime, uint32_t life)
{
    uint64_t since = 0;
    for (uint64_t state;
         (state = lifetime->state) % SUSPENSION && (uint32_t)(state / CHANGE - life) <= 1;)
        clock_pause(since = since ? since : clock_now());
}

void lifetime_suspend(struct lifetime *lifetime, uint32_t life)
{
    if (add_during(lifetime, life, SUSPENSION))
        await_holds(lifetime, life);
}

void lifetime_resume(struct lifetime *lifetime, uint32_t life)
{
    add_during(lifetime, life, -SUSPENSION);
}

bool lifetime_end(struct lifetime *lifetime, uint32_t life)
{
    bool is_first = add_during(lifetime, life, CHANGE);
    if (is_first)
        await_holds(lifetime, life);
    return is_first;
}

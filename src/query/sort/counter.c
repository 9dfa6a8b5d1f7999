#include "counter.h"

#include <endian.h>
#include <errno.h>

#include "base/table.h"

enum { SLOT_BITS = 19, SLOTS = 1 << SLOT_BITS, MOST_USED = SLOTS / 2 };

struct counter_slot {
    uint64_t key;
    uint32_t stream, count;
};

uint64_t counter_add(struct counter *counter, uint64_t key)
{
    if (!counter->slots && !(counter->slots = calloc(SLOTS, sizeof *counter->slots))) {
        *counter->waiting.error = ENOMEM;
        return 0;
    }
    for (size_t at = table_index(key, SLOT_BITS);; at = (at + 1) % SLOTS) {
        struct counter_slot *slot = &counter->slots[at];
        if (slot->count && slot->stream == counter->stream) {
            if (slot->key == key)
                return ++slot->count;
        } else if (counter->used < MOST_USED) {
            *slot = (struct counter_slot){key, counter->stream, 1};
            counter->used++;
            return 1;
        } else {
            return 0;
        }
    }
}

void counter_defer(struct counter *counter, uint64_t key, struct span item)
{
    key = htobe64(key);
    sorter_add(&counter->waiting, (struct span){(const char *)&key, sizeof key}, item);
    counter->has_waiting = true;
}

uint64_t counter_next(struct counter *counter, struct span *item)
{
    struct sorter *waiting = &counter->waiting;
    if (counter->has_waiting && sorter_take(waiting)) {
        uint64_t key;
        memcpy(&key, waiting->key.data, sizeof key);
        counter->waiting_count = key == counter->waiting_key ? counter->waiting_count + 1 : 1;
        counter->waiting_key = key;
        *item = waiting->value;
        return counter->waiting_count;
    }
    if (counter->has_waiting) {
        sorter_free(waiting);
        *waiting = (struct sorter){.error = waiting->error};
    }
    counter->has_waiting = false;
    counter->used = counter->waiting_count = 0;
    counter->stream++;
    return 0;
}

void counter_free(struct counter *counter)
{
    sorter_free(&counter->waiting);
    free(counter->slots);
}

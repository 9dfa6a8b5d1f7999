#include "repeats.h"

#include <endian.h>
#include <errno.h>

#include "base/table.h"

enum { SLOT_BITS = 19, SLOTS = 1 << SLOT_BITS, MOST_USED = SLOTS / 2 };

struct repeat_slot {
    uint64_t key;
    uint32_t stream, count;
};

uint64_t repeats_count(struct repeats *repeats, uint64_t key)
{
    if (!repeats->slots && !(repeats->slots = calloc(SLOTS, sizeof *repeats->slots))) {
        *repeats->waiting.error = ENOMEM;
        return 0;
    }
    for (size_t at = table_index(key, SLOT_BITS);; at = (at + 1) % SLOTS) {
        struct repeat_slot *slot = &repeats->slots[at];
        if (slot->count && slot->stream == repeats->stream) {
            if (slot->key == key)
                return ++slot->count;
        } else if (repeats->used < MOST_USED) {
            *slot = (struct repeat_slot){key, repeats->stream, 1};
            repeats->used++;
            return 1;
        } else {
            return 0;
        }
    }
}

void repeats_defer(struct repeats *repeats, uint64_t key, struct span item)
{
    key = htobe64(key);
    sorter_add(&repeats->waiting, (struct span){(const char *)&key, sizeof key}, item);
    repeats->has_waiting = true;
}

uint64_t repeats_next(struct repeats *repeats, struct span *item)
{
    struct sorter *waiting = &repeats->waiting;
    if (repeats->has_waiting && sorter_take(waiting)) {
        uint64_t key;
        memcpy(&key, waiting->key.data, sizeof key);
        repeats->waiting_count = key == repeats->waiting_key ? repeats->waiting_count + 1 : 1;
        repeats->waiting_key = key;
        *item = waiting->value;
        return repeats->waiting_count;
    }
    if (repeats->has_waiting) {
        sorter_free(waiting);
        *waiting = (struct sorter){.error = waiting->error};
    }
    repeats->has_waiting = false;
    repeats->used = repeats->waiting_count = 0;
    repeats->stream++;
    return 0;
}

void repeats_free(struct repeats *repeats)
{
    sorter_free(&repeats->waiting);
    free(repeats->slots);
}

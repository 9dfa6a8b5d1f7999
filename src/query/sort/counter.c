#include "counter.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>

#include "base/files.h"
#include "base/table.h"

enum { FEWEST_SLOT_BITS = 13, MOST_SLOT_BITS = 19, WANTED_BITS = 22, KEYS_AT_ONCE = 512 };

/* So many consecutive keys get consecutive slots, which spares most of them a cache miss. */
enum { NEIGHBOURS = 64 };

struct counter_slot {
    uint64_t key;
    uint32_t stream, count;
};

/* An index below 2^`bits`. */
static inline size_t home_of(uint64_t key, unsigned bits)
{
    return (table_index(key / NEIGHBOURS, bits) + key % NEIGHBOURS) % ((size_t)1 << bits);
}

static inline bool is_used(const struct counter *counter, const struct counter_slot *slot)
{
    return slot->count && slot->stream == counter->stream;
}

/* The key's slot, or the free one where it would go. The stride steps over a run of neighbours, and
 * reaches every slot because it is odd. */
static inline struct counter_slot *find(const struct counter *counter, uint64_t key)
{
    size_t mask = ((size_t)1 << counter->slot_bits) - 1;
    for (size_t at = home_of(key, counter->slot_bits);; at += NEIGHBOURS + 1) {
        struct counter_slot *slot = &counter->slots[at & mask];
        if (!is_used(counter, slot) || slot->key == key)
            return slot;
    }
}

/* The table starts small enough for the processor's cache, since most streams have few keys. */
static bool grow(struct counter *counter)
{
    struct counter_slot *old = counter->slots;
    unsigned bits = old ? counter->slot_bits + 2 : FEWEST_SLOT_BITS;
    struct counter_slot *slots = calloc((size_t)1 << bits, sizeof *slots);
    if (!slots) {
        *counter->waiting.error = ENOMEM;
        return false;
    }
    counter->slots = slots;
    counter->slot_bits = bits;
    for (size_t at = 0; old && at < 2 * counter->most_used; at++)
        if (is_used(counter, &old[at]))
            *find(counter, old[at].key) = old[at];
    counter->most_used = (size_t)1 << (bits - 1);
    free(old);
    return true;
}

uint64_t counter_add(struct counter *counter, uint64_t key)
{
    if (counter->used == counter->most_used && counter->slot_bits < MOST_SLOT_BITS &&
        !grow(counter))
        return 0;
    struct counter_slot *slot = find(counter, key);
    if (is_used(counter, slot))
        return ++slot->count;
    if (counter->used == counter->most_used)
        return 0;
    *slot = (struct counter_slot){key, counter->stream, 1};
    counter->used++;
    return 1;
}

/* `order` is odd for a key that counter_pass() took, and even for an item between two of those. */
static void add_waiting(struct counter *counter, uint64_t key, uint64_t order, struct span item)
{
    uint64_t both[] = {htobe64(key), htobe64(order)};
    sorter_add(&counter->waiting, (struct span){(const char *)both, sizeof both}, item);
}

void counter_defer(struct counter *counter, uint64_t key, struct span item)
{
    if (!counter->wanted && !(counter->wanted = calloc((1 << WANTED_BITS) / CHAR_BIT, 1))) {
        *counter->waiting.error = ENOMEM;
        return;
    }
    size_t bit = home_of(key, WANTED_BITS);
    counter->wanted[bit / CHAR_BIT] |= (uint8_t)(1 << bit % CHAR_BIT);
    add_waiting(counter, key, 2 * counter->passed_count, item);
}

void counter_pass(struct counter *counter, uint64_t key)
{
    if (counter_add(counter, key) || *counter->waiting.error)
        return;
    if ((!counter->passed && !(counter->passed = scratch_file())) ||
        !fwrite_unlocked(&key, sizeof key, 1, counter->passed))
        *counter->waiting.error = errno;
    counter->passed_count++;
}

/* Of the keys in `passed`, only those that a deferred item may have need to be sorted. */
static void sort_passed(struct counter *counter)
{
    uint64_t keys[KEYS_AT_ONCE], order = 1;
    bool is_rewound = fseek(counter->passed, 0, SEEK_SET) == 0;
    for (size_t count;
         is_rewound && (count = fread(keys, sizeof *keys, KEYS_AT_ONCE, counter->passed));) {
        for (size_t i = 0; i < count; i++, order += 2) {
            size_t bit = home_of(keys[i], WANTED_BITS);
            if (counter->wanted[bit / CHAR_BIT] >> bit % CHAR_BIT & 1)
                add_waiting(counter, keys[i], order, span_of(""));
        }
    }
    if (order / 2 < counter->passed_count && !*counter->waiting.error)
        *counter->waiting.error = errno ? errno : EIO;
}

static void drop_passed(struct counter *counter)
{
    if (counter->passed)
        fclose(counter->passed);
    counter->passed = NULL;
    counter->passed_count = 0;
}

uint64_t counter_next(struct counter *counter, struct span *item)
{
    struct sorter *waiting = &counter->waiting;
    if (counter->wanted && counter->passed)
        sort_passed(counter);
    drop_passed(counter);
    while (counter->wanted && sorter_take(waiting)) {
        uint64_t key;
        memcpy(&key, waiting->key.data, sizeof key);
        counter->waiting_count = key == counter->waiting_key ? counter->waiting_count + 1 : 1;
        counter->waiting_key = key;
        *item = waiting->value;
        if (item->size)
            return counter->waiting_count;
    }
    if (counter->wanted) {
        sorter_free(waiting);
        *waiting = (struct sorter){.error = waiting->error};
        free(counter->wanted);
        counter->wanted = NULL;
    }
    counter->used = counter->waiting_count = 0;
    counter->stream++;
    return 0;
}

void counter_free(struct counter *counter)
{
    drop_passed(counter);
    sorter_free(&counter->waiting);
    free(counter->wanted);
    free(counter->slots);
}

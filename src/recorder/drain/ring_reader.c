#include "ring_reader.h"

#include <string.h>

#include "conversion.h"

/* Records are prefetched this many bytes ahead, since what the GPU writes is in no core's cache:
 * from afar into the second-level cache, and then into the first. */
enum { FAR_PREFETCH = 8192, NEAR_PREFETCH = 2048, PREFETCHED_LINE = 64 };

static const uint64_t UNIT_MASK = (UINT64_C(1) << HEAD_UNIT_BITS) - 1;

void ring_reader_init(struct ring_reader *reader, void *control, uint64_t size, uint64_t salt)
{
    *reader = (struct ring_reader){.control = control, .size = size, .salt = salt};
}

void ring_reader_free(struct ring_reader *reader)
{
    buffer_free(&reader->copy);
}

static uint64_t *word_at(const struct ring_reader *reader, uint64_t distance)
{
    uint64_t offset = (reader->position + distance) & (reader->size - 1);
    return (uint64_t *)((char *)reader->control + RING_DATA_OFFSET + offset);
}

/* The state of the record `distance` bytes ahead, and in `*head` the head that its first word
 * names. The acquire pairs with the device's release store of the seal. */
static enum record_state state_at(const struct ring_reader *reader, uint64_t distance,
                                  uint64_t *head)
{
    uint64_t word = __atomic_load_n(word_at(reader, distance), __ATOMIC_ACQUIRE) ^ reader->salt;
    enum record_state state = record_state_of(word, reader->position + distance);
    *head = state == RING_SEALED ? word : ~word;
    return state;
}

static size_t bytes_before_wrap(const struct ring_reader *reader, uint64_t distance)
{
    return reader->size - ((reader->position + distance) & (reader->size - 1));
}

static void copy_out(const struct ring_reader *reader, uint64_t distance, void *to, size_t size)
{
    size_t before_wrap = bytes_before_wrap(reader, distance);
    if (size <= before_wrap) {
        memcpy(to, word_at(reader, distance), size);
        return;
    }
    memcpy(to, word_at(reader, distance), before_wrap);
    memcpy((char *)to + before_wrap, word_at(reader, distance + before_wrap), size - before_wrap);
}

static uint32_t bits(uint64_t fields, unsigned from, unsigned to)
{
    return (uint32_t)(fields >> from) & ((1U << (to - from)) - 1);
}

static uint32_t call_count(uint32_t lanes)
{
    return (uint32_t)__builtin_popcount(lanes);
}

/* Returns the record's size, or 0 if its header is impossible. If `copy` is NULL, only the header's
 * fields are filled in. */
static uint32_t decode(const struct ring_reader *reader, uint64_t distance, struct buffer *copy,
                       struct ring_record *record)
{
    struct record header;
    memcpy(&header, word_at(reader, distance), sizeof header);
    *record = (struct ring_record){
        .block = header.block,
        .ticks = header.fields >> FIELD_TIME,
        .lanes = header.lanes,
        .grid_low = header.grid_low,
        .warp = bits(header.fields, FIELD_WARP, FIELD_SLOT),
        .slot = bits(header.fields, FIELD_SLOT, FIELD_TIME),
        .words = bits(header.fields, FIELD_WORDS, FIELD_WARP),
        .files_slot = header.fields & RECORD_FILES_SLOT,
    };
    distance += sizeof header;

    uint32_t format_bytes = 0;
    uint32_t described = 0;
    if (header.fields & RECORD_DESCRIBED) {
        struct description description;
        memcpy(&description, word_at(reader, distance), sizeof description);
        record->words = bits(description.layout, 0, LAYOUT_WORD_BITS);
        format_bytes = (description.layout >> LAYOUT_WORD_BITS) * FORMAT_CHUNK;
        described = (uint32_t)sizeof description + format_bytes;
    }
    uint32_t calls = call_count(header.lanes);
    uint32_t size = record_size(described, record->words, calls);
    if (size > reader->size || format_bytes > STRING_LIMIT + FORMAT_CHUNK)
        return 0;
    if (!copy)
        return size;

    const char *body = (const char *)word_at(reader, distance);
    if (described || size - sizeof header > bytes_before_wrap(reader, distance)) {
        char *room = buffer_reserve(copy, size);
        if (!room)
            return 0;
        copy_out(reader, distance, room, size - sizeof header);
        body = room;
    }
    record->payload = (const uint64_t *)(body + described);
    if (described) {
        record->description = (const struct description *)body;
        record->format_size = strnlen(body + sizeof(struct description), format_bytes);
    }
    return size;
}

uint32_t ring_peek(const struct ring_reader *reader, uint64_t distance, struct buffer *copy,
                   struct ring_record *record)
{
    uint64_t head;
    bool is_sealed = distance < reader->size && state_at(reader, distance, &head) == RING_SEALED;

    /* A damaged size or lane mask in an earlier record shows in the next seal's count of calls. */
    return is_sealed && (distance || head == reader->head) ? decode(reader, distance, copy, record)
                                                           : 0;
}

/* Every record passes through here, so all that it calls is inlined. */
__attribute__((flatten)) uint32_t ring_next(struct ring_reader *reader, struct ring_record *record)
{
    return ring_peek(reader, 0, &reader->copy, record);
}

void ring_pass(struct ring_reader *reader, const struct ring_record *record, uint32_t size)
{
    reader->head += head_step(size, call_count(record->lanes));
    reader->position += size;
    for (uint32_t at = 0; at < size && at < NEAR_PREFETCH; at += PREFETCHED_LINE)
        __builtin_prefetch(word_at(reader, FAR_PREFETCH + at), 0, 2);
    __builtin_prefetch(word_at(reader, NEAR_PREFETCH));
}

uint64_t ring_sealed_bytes(const struct ring_reader *reader, uint64_t from, uint64_t to)
{
    struct ring_record header;
    uint64_t distance = from;
    for (uint32_t size; distance < to && (size = ring_peek(reader, distance, NULL, &header));)
        distance += size;
    return distance - from;
}

void ring_release(struct ring_reader *reader)
{
    /* Our reads of a record come before the GPU's next writes there, which follow fetch_tail(). */
    __atomic_store_n(&reader->control->tail, reader->position, __ATOMIC_RELEASE);
}

enum record_state ring_look_ahead(const struct ring_reader *reader, uint64_t from, uint64_t to)
{
    enum record_state best = RING_NOTHING;
    for (; from < to && from < reader->size && best != RING_SEALED; from += RECORD_UNIT) {
        uint64_t head;
        enum record_state state = state_at(reader, from, &head);
        best = state > best ? state : best;
    }
    return best;
}

uint64_t ring_distance_to(const struct ring_reader *reader, uint64_t head)
{
    return ((head - reader->head) & UNIT_MASK) * RECORD_UNIT;
}

bool ring_is_behind(const struct ring_reader *reader, uint64_t head)
{
    return ring_distance_to(reader, head) - 1 < reader->size;
}

uint64_t ring_skip_to(struct ring_reader *reader, uint64_t head)
{
    uint64_t distance = ring_distance_to(reader, head);
    if (distance > reader->size)
        return 0;
    uint64_t calls = (head - reader->head) >> HEAD_UNIT_BITS;
    reader->head = head;
    reader->position += distance;

    /* A damaged lane mask can have made us count more calls than there were. */
    return calls <= reader->size / RECORD_UNIT * WARP_SIZE && !(calls >> (63 - HEAD_UNIT_BITS))
               ? calls
               : 0;
}

/* The head one RECORD_UNIT into an unfinished record, with its calls counted. The record's size may
 * not have arrived, but its lane mask was stored together with its first word. */
static uint64_t head_past_record(const struct ring_reader *reader, uint64_t distance, uint64_t head)
{
    uint64_t lanes = __atomic_load_n(word_at(reader, distance) + 1, __ATOMIC_RELAXED);
    return head + head_step(RECORD_UNIT, call_count((uint32_t)lanes));
}

bool ring_skip(struct ring_reader *reader, enum skip_goal goal, uint64_t *calls)
{
    uint64_t target = reader->head;
    for (uint64_t distance = 0; distance < reader->size; distance += RECORD_UNIT) {
        uint64_t head;
        enum record_state state = state_at(reader, distance, &head);
        bool is_goal = state == RING_SEALED || (state == RING_UNFINISHED && goal == SKIP_TO_ANY);
        if (is_goal && (distance || head != reader->head)) {
            target = head;
            break;
        }
        if (state != RING_NOTHING && goal == SKIP_TO_THE_END)
            target = head_past_record(reader, distance, head);
    }
    uint64_t start = reader->head;
    *calls = ring_skip_to(reader, target);
    return reader->head != start;
}

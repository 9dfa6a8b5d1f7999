#include "warps.h"

/* An H200 runs up to 8,448 warps at a time. */
enum { RECENT_WARPS = 1 << 14, INDEX_BITS = 16 };

/* `index` has for each hash the position in `items`, from 1, of the latest warp with that hash. A
 * warp that is not found just gets a further item, since the sorter brings its items together. */
struct recent_warps {
    size_t count;
    uint16_t index[1 << INDEX_BITS];
    struct warp_line items[RECENT_WARPS];
};

static const char ellipsis[3] = "...";

static uint8_t keep_start(char *to, size_t room, struct span text)
{
    size_t size = text.size;
    if (size > room) {
        size = span_cut(text, room - sizeof ellipsis).size;
        memcpy(to + size, ellipsis, sizeof ellipsis);
    }
    span_copy(to, (struct span){text.data, size});
    return (uint8_t)(size < text.size ? size + sizeof ellipsis : size);
}

static uint8_t keep_end(char *to, size_t room, struct span text)
{
    char *at = to;
    if (text.size > room) {
        text = span_from(text, text.size - room + sizeof ellipsis);
        while (text.size && is_within_character(text.data[0]))
            text = span_from(text, 1);
        at = mempcpy(at, ellipsis, sizeof ellipsis);
    }
    return (uint8_t)(span_copy(at, text) - to);
}

void last_line_add(struct last_line *last, const struct log_entry *line)
{
    last->lines++;
    if (line->microseconds < last->microseconds)
        return;
    last->microseconds = line->microseconds;
    memcpy(last->block, line->block, sizeof last->block);
    memcpy(last->thread, line->thread, sizeof last->thread);
    last->has_block = line->has_block;
    last->has_thread = line->has_thread;
    last->ended_by_newline = line->ended_by_newline;
    last->site_size = keep_end(last->site, sizeof last->site, line->site);
    last->text_size = keep_start(last->text, sizeof last->text, line->text);
}

struct log_entry last_line_entry(const struct last_line *last, const struct log_id *id)
{
    struct log_entry line = {
        .microseconds = last->microseconds,
        .id = *id,
        .text = {last->text, last->text_size},
        .has_block = last->has_block,
        .has_thread = last->has_thread,
        .ended_by_newline = last->ended_by_newline,
        .site = {last->site, last->site_size},
    };
    memcpy(line.block, last->block, sizeof line.block);
    memcpy(line.thread, last->thread, sizeof line.thread);
    return line;
}

struct last_line block_last_line(const struct block_lines *block)
{
    struct last_line last = block->warps[block->latest].last;
    last.lines = block->lines;
    last.texts_hash = block->texts_hash;
    return last;
}

/* A record's key is this number, the block's z, y and x, and a byte for the warp. */
static uint64_t first_of_key(uint32_t serial, bool has_block)
{
    return 2 * (uint64_t)serial + has_block;
}

enum { KEY_ROOM = 4 * KEY_NUMBER_ROOM + 1, VALUE_ROOM = sizeof(struct last_line) + 40 };

static struct span pack_key(char key[KEY_ROOM], const struct warp_line *item)
{
    char *to = key_write_number(key, first_of_key(item->serial, item->last.has_block));
    for (int axis = 3; axis--;)
        to = key_write_number(to, item->last.block[axis]);
    *to++ = (char)item->warp;
    return (struct span){key, (size_t)(to - key)};
}

static struct span pack_value(char value[VALUE_ROOM], const struct last_line *last)
{
    char *to = key_write_number(value, last->microseconds);
    to = key_write_number(to, last->order);
    to = key_write_number(to, 4 * last->lines + 2u * last->has_thread + last->ended_by_newline);
    for (int axis = 0; axis < 3; axis++)
        to = key_write_number(to, last->thread[axis]);
    to = key_write_number(to, last->texts_hash);
    *to++ = (char)last->site_size;
    to = span_copy(to, (struct span){last->site, last->site_size});
    to = span_copy(to, (struct span){last->text, last->text_size});
    return (struct span){value, (size_t)(to - value)};
}

static void unpack(struct span key, struct span value, struct last_line *last)
{
    last->has_block = key_take_number(&key) % 2;
    for (int axis = 3; axis--;)
        last->block[axis] = (uint32_t)key_take_number(&key);
    last->microseconds = key_take_number(&value);
    last->order = key_take_number(&value);
    uint64_t lines_and_flags = key_take_number(&value);
    last->lines = lines_and_flags >> 2;
    last->has_thread = lines_and_flags & 2;
    last->ended_by_newline = lines_and_flags & 1;
    for (int axis = 0; axis < 3; axis++)
        last->thread[axis] = (uint32_t)key_take_number(&value);
    last->texts_hash = key_take_number(&value);
    struct span site = {value.data + 1, (uint8_t)*value.data};
    struct span text = span_from(value, 1 + site.size);
    last->site_size = (uint8_t)site.size;
    last->text_size = (uint8_t)text.size;
    span_copy(last->site, site);
    span_copy(last->text, text);
}

/* The items stay as they are, so that those of a short log touch few pages. */
static void clear_recent(struct recent_warps *recent)
{
    memset(recent, 0, offsetof(struct recent_warps, items));
}

static void move_to_sorter(struct warps *warps)
{
    struct recent_warps *recent = warps->recent;
    char key[KEY_ROOM], value[VALUE_ROOM];
    for (const struct warp_line *item = recent->items; item < recent->items + recent->count; item++)
        sorter_add(&warps->query->sorter, pack_key(key, item), pack_value(value, &item->last));
    clear_recent(recent);
}

static bool start_recent(struct warps *warps)
{
    warps->recent = query_alloc_uncleared(warps->query, sizeof *warps->recent);
    if (warps->recent)
        clear_recent(warps->recent);
    return warps->recent;
}

static bool is_item_of(const struct warp_line *item, uint32_t serial, uint32_t warp,
                       const struct log_entry *line)
{
    return item->warp == warp && item->serial == serial &&
           item->last.has_block == line->has_block &&
           !memcmp(item->last.block, line->block, sizeof line->block);
}

/* Neighbours along x get neighbouring slots, which spares most of them a cache miss. */
static size_t slot_of(uint32_t serial, uint32_t warp, const uint32_t block[3])
{
    uint64_t row = (uint64_t)serial << 32 | block[2] << 16 | block[1];
    return (table_index(row * WARPS_PER_BLOCK + warp, INDEX_BITS) + block[0]) % (1 << INDEX_BITS);
}

void warps_add(struct warps *warps, uint32_t serial, uint32_t warp, const struct log_entry *line)
{
    if (!warps->recent && !start_recent(warps))
        return;
    struct recent_warps *recent = warps->recent;
    uint16_t *at = &recent->index[slot_of(serial, warp, line->block)];
    if (!*at || !is_item_of(&recent->items[*at - 1], serial, warp, line)) {
        if (recent->count == RECENT_WARPS)
            move_to_sorter(warps);
        struct warp_line *item = &recent->items[recent->count++];
        *at = (uint16_t)recent->count;
        item->serial = serial;
        item->warp = warp;
        item->last.lines = item->last.microseconds = item->last.texts_hash = 0;
    }
    struct last_line *last = &recent->items[*at - 1].last;
    last_line_add(last, line);
    if (last->microseconds == line->microseconds)
        last->order = ++warps->added;
    if (warps->hashes_texts)
        last->texts_hash +=
            span_hash(line->text, line->thread[0] ^ line->thread[1] << 10 ^ line->thread[2] << 20);
}

static bool is_later(const struct last_line *a, const struct last_line *b)
{
    return a->microseconds != b->microseconds ? a->microseconds > b->microseconds
                                              : a->order > b->order;
}

static void combine(struct last_line *last, const struct last_line *later)
{
    uint64_t lines = last->lines + later->lines, texts_hash = last->texts_hash + later->texts_hash;
    if (is_later(later, last))
        *last = *later;
    last->lines = lines;
    last->texts_hash = texts_hash;
}

static void add_record(struct block_lines *block, struct span key, struct span value)
{
    uint32_t warp = (uint8_t)key.data[key.size - 1];
    bool is_new = !block->count || block->warps[block->count - 1].warp != warp;
    block->count += is_new;
    struct warp_line *item = &block->warps[block->count - 1];
    struct last_line later, *last = is_new ? &item->last : &later;
    item->warp = warp;
    unpack(key, value, last);
    block->lines += last->lines;
    block->texts_hash += last->texts_hash;
    if (is_later(last, &block->warps[block->latest].last))
        block->latest = block->count - 1;
    if (!is_new)
        combine(&item->last, &later);
}

static const struct block_lines *take_block(struct warps *warps, uint64_t first)
{
    struct sorter *sorter = &warps->query->sorter;
    struct block_lines *block = &warps->block;
    if (warps->recent) {
        move_to_sorter(warps);
        query_release(warps->query, warps->recent);
        warps->recent = NULL;
    }
    if (!sorter_seek(sorter, first))
        return NULL;
    char room[KEY_ROOM];
    struct span key = {room, sorter->key.size - 1}; /* Without the warp. */
    memcpy(room, sorter->key.data, key.size);
    block->lines = block->texts_hash = block->count = block->latest = 0;
    do
        add_record(block, sorter->key, sorter->value);
    while (sorter_take(sorter) && sorter_peek(sorter) &&
           span_equal(key, (struct span){sorter->key.data, sorter->key.size - 1}));
    return block;
}

const struct block_lines *warps_take_untagged(struct warps *warps, uint32_t serial)
{
    return take_block(warps, first_of_key(serial, false));
}

const struct block_lines *warps_take_block(struct warps *warps, uint32_t serial)
{
    return take_block(warps, first_of_key(serial, true));
}

void warps_clear(struct warps *warps)
{
    struct query *query = warps->query;
    if (warps->recent)
        clear_recent(warps->recent);
    sorter_free(&query->sorter);
    query->sorter = (struct sorter){.error = &query->error};
}

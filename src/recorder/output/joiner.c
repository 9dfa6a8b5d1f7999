/* A call that leaves a line open goes to the journal of its block first. When the journal is
 * released, its calls are joined into lines, which wait in their thread's open_warp. */
#include "joiner.h"

#include <stdlib.h>

#include "protocol/timing.h"

/* The bound on open lines is enough for all the threads that a GPU runs at once, so only lines of
 * threads that have ended are cut short. */
enum { MEMORY_LIMIT = 48 << 20 };

/* When the journals exceed this many bytes, the oldest is released as if each thread had its own
 * line. */
enum { JOURNALS_LIMIT = 8 << 20 };

enum { JOURNAL_WARPS = 32 };

/* One call in a journal. Its text follows, padded to the struct's alignment. */
struct journal_entry {
    uint64_t microseconds;
    const char *location;
    uint32_t size;
    uint16_t warp, lane;
};

struct journal {
    TAILQ_ENTRY(journal) link;
    struct launch *launch;
    /* The first call. Its `site` is `site_copy`, since the original may be pruned. */
    struct calls where;
    struct site site_copy;
    /* For each warp, the lanes that have printed anything, and a newline. */
    uint32_t printed[JOURNAL_WARPS], ended[JOURNAL_WARPS];
    uint32_t printers, enders; /* The bits set in `printed`, and in `ended`. */
    struct buffer entries;
};

struct open_line {
    uint64_t microseconds; /* `microseconds` and `location` are those of the line's first call. */
    const char *location;
    struct buffer text;
};

struct open_warp {
    TAILQ_ENTRY(open_warp) link;
    uint64_t key;
    struct launch *launch;
    struct calls where; /* Its `site` is `site_copy`, since the original may be pruned. */
    struct site site_copy;
    uint32_t open_lanes;
    struct open_line lines[WARP_SIZE];
};

static uint64_t block_key(const struct launch *launch, const struct calls *calls)
{
    return table_hash(calls->block, sizeof calls->block, (uintptr_t)launch);
}

static size_t entry_size(size_t text_size)
{
    const size_t alignment = _Alignof(struct journal_entry);
    return sizeof(struct journal_entry) + (text_size + alignment - 1) / alignment * alignment;
}

static struct journal *journal_find(const struct journals *journals, const struct launch *launch,
                                    const struct calls *calls)
{
    return table_get(&journals->by_block, block_key(launch, calls));
}

/* Finds or makes the journal of the block that made `calls`. NULL if memory ran out. */
static struct journal *journal_open(struct journals *journals, struct launch *launch,
                                    const struct calls *calls)
{
    struct journal *journal =
        table_ensure(&journals->by_block, block_key(launch, calls), sizeof *journal);
    if (!journal || journal->launch)
        return journal;
    journal->launch = launch;
    journal->site_copy = *calls->site;
    journal->where = *calls;
    journal->where.site = &journal->site_copy;
    TAILQ_INSERT_TAIL(&journals->by_age, journal, link);
    journals->memory += sizeof *journal;
    launch->journals++;
    return journal;
}

static void add_lane(uint32_t *lanes, uint32_t lane, uint32_t *count)
{
    *count += ~*lanes >> lane & 1;
    *lanes |= 1U << lane;
}

/* Returns false if memory ran out, and then leaves the journal as it was. */
static bool journal_add(struct journals *journals, struct journal *journal,
                        const struct calls *calls, uint32_t lane, struct span text)
{
    if (!text.size)
        return true;
    size_t capacity = journal->entries.capacity, size = entry_size(text.size);
    struct journal_entry *entry = (struct journal_entry *)buffer_reserve(&journal->entries, size);
    if (!entry)
        return false;
    journals->memory += journal->entries.capacity - capacity;
    *entry = (struct journal_entry){calls->microseconds, calls->site->location, (uint32_t)text.size,
                                    (uint16_t)calls->warp, (uint16_t)lane};
    span_copy((char *)(entry + 1), text);
    journal->entries.size += size;
    add_lane(&journal->printed[calls->warp], lane, &journal->printers);
    if (memchr(text.data, '\n', text.size))
        add_lane(&journal->ended[calls->warp], lane, &journal->enders);
    return true;
}

/* Returns the entry at `*cursor`, which starts at 0, and advances the cursor. NULL at the end. */
static const struct journal_entry *journal_next(const struct journal *journal, size_t *cursor)
{
    if (*cursor >= journal->entries.size)
        return NULL;
    const struct journal_entry *entry = (const void *)(journal->entries.data + *cursor);
    *cursor += entry_size(entry->size);
    return entry;
}

static void journal_free(struct journals *journals, struct journal *journal)
{
    TAILQ_REMOVE(&journals->by_age, journal, link);
    table_remove(&journals->by_block, block_key(journal->launch, &journal->where));
    journals->memory -= sizeof *journal + journal->entries.capacity;
    journal->launch->journals--;
    buffer_free(&journal->entries);
    free(journal);
}

/* Whether every thread in the journal has printed a newline. */
static bool journal_has_own_lines(const struct journal *journal)
{
    return journal->enders == journal->printers;
}

/* Decides for a journal that will get no more calls: the threads share a line if at most half of
 * them printed a newline. A few threads that hang or fault in mid-line do not look like that. */
static bool journal_shows_shared_line(const struct journal *journal)
{
    return journal->enders && 2 * journal->enders <= journal->printers;
}

static uint64_t warp_key(const struct launch *launch, const struct calls *calls)
{
    uint32_t indices[] = {calls->block[0], calls->block[1], calls->block[2], calls->warp};
    return table_hash(indices, sizeof indices, (uintptr_t)launch);
}

void joiner_init(struct joiner *joiner, struct output *output)
{
    *joiner = (struct joiner){output, .by_last_use = TAILQ_HEAD_INITIALIZER(joiner->by_last_use),
                              .journals.by_age = TAILQ_HEAD_INITIALIZER(joiner->journals.by_age)};
}

bool joiner_is_joining(const struct joiner *joiner, const struct launch *launch, struct calls calls)
{
    return (launch->journals && journal_find(&joiner->journals, launch, &calls)) ||
           (launch->open_warps && table_get(&joiner->warps, warp_key(launch, &calls)));
}

bool joiner_has_open_lines(const struct joiner *joiner)
{
    return !TAILQ_EMPTY(&joiner->by_last_use) || !TAILQ_EMPTY(&joiner->journals.by_age);
}

static struct open_warp *warp_of(struct joiner *joiner, struct launch *launch,
                                 const struct calls *calls)
{
    uint64_t key = warp_key(launch, calls);
    struct open_warp *warp = table_get(&joiner->warps, key);
    if (warp) {
        TAILQ_REMOVE(&joiner->by_last_use, warp, link);
        TAILQ_INSERT_TAIL(&joiner->by_last_use, warp, link);
        return warp;
    }
    warp = calloc(1, sizeof *warp);
    if (!warp || !table_put(&joiner->warps, key, warp)) {
        free(warp);
        return NULL;
    }
    warp->key = key;
    warp->launch = launch;
    warp->site_copy = *calls->site;
    warp->where = *calls;
    warp->where.site = &warp->site_copy;
    TAILQ_INSERT_TAIL(&joiner->by_last_use, warp, link);
    launch->open_warps++;
    joiner->memory += sizeof *warp;
    return warp;
}

static void write_line(struct joiner *joiner, const struct open_warp *warp, uint32_t lane,
                       const char *text, size_t size, bool ended_by_newline)
{
    const struct open_line *line = &warp->lines[lane];
    uint32_t thread[3];
    calls_thread(&warp->where, lane, thread);
    log_prefix_set(&joiner->renderer.prefix,
                   &(struct log_tag){line->microseconds, launch_id(warp->launch), warp->where.block,
                                     line->location});
    render_line(&joiner->renderer.prefix, thread, text, size, ended_by_newline,
                joiner->is_shared_line, output_texts(joiner->output));
    if (joiner->stop.is_watching)
        stop_at_watch_line(&joiner->stop, warp->launch, (struct span){size ? text : "", size});
}

static void close_line(struct joiner *joiner, struct open_warp *warp, uint32_t lane,
                       bool ended_by_newline)
{
    struct buffer *text = &warp->lines[lane].text;
    write_line(joiner, warp, lane, text->data, text->size, ended_by_newline);
    joiner->memory -= text->capacity;
    buffer_free(text);
    warp->open_lanes &= ~(1U << lane);
}

/* Logs the warp's lines that began before the log time `before`, and frees the warp if no line is
 * left open. */
static void close_lines(struct joiner *joiner, struct open_warp *warp, uint64_t before)
{
    for (uint32_t lanes = warp->open_lanes; lanes; lanes &= lanes - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(lanes);
        if (warp->lines[lane].microseconds < before)
            close_line(joiner, warp, lane, false);
        output_advance(joiner->output);
    }
    if (warp->open_lanes)
        return;
    TAILQ_REMOVE(&joiner->by_last_use, warp, link);
    table_remove(&joiner->warps, warp->key);
    warp->launch->open_warps--;
    joiner->memory -= sizeof *warp;
    free(warp);
}

static bool hold(struct joiner *joiner, struct buffer *held, const char *text, size_t size)
{
    size_t capacity = held->capacity;
    buffer_append(held, text, size);
    joiner->memory += held->capacity - capacity;
    return !held->failed;
}

/* Adds `text`, which has no newline, to the lane's line. If memory runs out, the pieces are logged
 * unjoined. */
static void add_piece(struct joiner *joiner, struct open_warp *warp, uint32_t lane,
                      const struct calls *calls, const char *text, size_t size, bool ends_line)
{
    struct open_line *line = &warp->lines[lane];
    bool is_open = warp->open_lanes >> lane & 1;
    if (!is_open)
        *line = (struct open_line){calls->microseconds, calls->site->location, {0}};
    if (!joiner->is_shared_line && (is_open || !ends_line) &&
        hold(joiner, &line->text, text, size)) {
        warp->open_lanes |= 1U << lane;
        if (ends_line || line->text.size >= LOG_TEXT_LIMIT)
            close_line(joiner, warp, lane, ends_line);
        return;
    }
    if (is_open)
        close_line(joiner, warp, lane, false);
    write_line(joiner, warp, lane, text, size, ends_line);
}

static void add_text(struct joiner *joiner, struct open_warp *warp, uint32_t lane,
                     const struct calls *calls, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        add_piece(joiner, warp, lane, calls, text, (size_t)((newline ? newline : end) - text),
                  newline);
        text = newline ? newline + 1 : end;
    }
}

/* Frees `warp` if it has no open line, and closes the least recently used warps beyond
 * MEMORY_LIMIT. */
static void leave_warp(struct joiner *joiner, struct open_warp *warp)
{
    if (warp && !warp->open_lanes)
        close_lines(joiner, warp, 0);
    while (joiner->memory > MEMORY_LIMIT)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): close_lines() unlinks the warp that it frees.
        close_lines(joiner, TAILQ_FIRST(&joiner->by_last_use), UINT64_MAX);
}

/* Logs a call's text unjoined, through a temporary open_warp, when memory has run out. */
static void add_unjoined(struct joiner *joiner, struct launch *launch, const struct calls *calls,
                         uint32_t lane, struct span text)
{
    struct open_warp warp = {.launch = launch, .where = *calls};
    warp.lines[lane] = (struct open_line){calls->microseconds, calls->site->location, {0}};
    const char *end = text.data + text.size;
    for (struct span line; span_take_line(&text, &line);)
        write_line(joiner, &warp, lane, line.data, line.size, line.data + line.size < end);
}

/* Frees a journal, after joining its calls thread by thread, or with `is_shared_line` logging them
 * in their order. */
static void release(struct joiner *joiner, struct journal *journal, bool is_shared_line)
{
    struct calls *calls = &journal->where;
    struct open_warp *warp = NULL;
    size_t cursor = 0;
    joiner->is_shared_line = is_shared_line;
    for (const struct journal_entry *entry; (entry = journal_next(journal, &cursor));) {
        struct span text = {(const char *)(entry + 1), entry->size};
        calls->microseconds = entry->microseconds;
        journal->site_copy.location = entry->location;
        if (!warp || calls->warp != entry->warp) {
            calls->warp = entry->warp;
            leave_warp(joiner, warp);
            warp = warp_of(joiner, journal->launch, calls);
        }
        if (warp)
            add_text(joiner, warp, entry->lane, calls, text.data, text.size);
        else
            add_unjoined(joiner, journal->launch, calls, entry->lane, text);
        output_advance(joiner->output); /* Each entry can complete a line of a megabyte. */
    }
    joiner->is_shared_line = false;
    leave_warp(joiner, warp);
    journal_free(&joiner->journals, journal);
}

static void add_call(struct joiner *joiner, struct launch *launch, struct journal **journal,
                     const struct calls *calls, uint32_t lane, struct span text)
{
    if (*journal && journal_add(&joiner->journals, *journal, calls, lane, text))
        return;
    if (*journal) {
        /* release() can submit the batch that `text` points into, hence the copy. */
        struct buffer copy = {0};
        output_texts(joiner->output)->log.failed |= !span_assign(&copy, text);
        release(joiner, *journal, false);
        *journal = NULL;
        add_unjoined(joiner, launch, calls, lane, span_of_buffer(&copy));
        buffer_free(&copy);
    } else {
        add_unjoined(joiner, launch, calls, lane, text);
    }
}

void joiner_add(struct joiner *joiner, struct launch *launch, const struct calls *calls,
                const uint64_t *payload)
{
    struct journal *journal = journal_open(&joiner->journals, launch, calls);
    uint32_t rank = 0;
    for (uint32_t lanes = calls->lanes; lanes; lanes &= lanes - 1) {
        struct texts *out = output_texts(joiner->output);
        uint64_t cut_before = out->cut_calls;
        struct span text;
        text.data = render_call(&joiner->renderer, calls, payload, rank++, out, &text.size);
        render_cut_note(calls, launch_id(launch), cut_before, out);
        add_call(joiner, launch, &journal, calls, (uint32_t)__builtin_ctz(lanes), text);
    }
    if (journal && journal_has_own_lines(journal))
        release(joiner, journal, false);
    while (joiner->journals.memory > JOURNALS_LIMIT)
        release(joiner, TAILQ_FIRST(&joiner->journals.by_age), false);
}

static void end_journals(struct joiner *joiner, const struct launch *launch)
{
    for (struct journal *journal = TAILQ_FIRST(&joiner->journals.by_age), *newer;
         journal && launch->journals; journal = newer) {
        newer = TAILQ_NEXT(journal, link);
        if (journal->launch == launch)
            release(joiner, journal, journal_shows_shared_line(journal));
    }
}

void joiner_switch_launch(struct joiner *joiner, struct launch *launch)
{
    struct launch *latest = joiner->latest;
    joiner->latest = launch;
    const struct submission *ahead = latest ? latest->submission : NULL, *next = launch->submission;
    if (!ahead || !ahead->stream || ahead->stream != next->stream ||
        ahead->context != next->context || ahead->event >= next->event)
        return;
    if (joiner->stop.is_watching) /* The --stop-at match may be in an unfinished line. */
        joiner_end_launch(joiner, latest);
    else
        end_journals(joiner, latest);
}

void joiner_end_launch(struct joiner *joiner, struct launch *launch)
{
    if (joiner->latest == launch)
        joiner->latest = NULL;
    end_journals(joiner, launch);
    for (struct open_warp *warp = TAILQ_FIRST(&joiner->by_last_use), *newer;
         warp && launch->open_warps; warp = newer) {
        newer = TAILQ_NEXT(warp, link);
        if (warp->launch == launch)
            close_lines(joiner, warp, UINT64_MAX);
    }
}

void joiner_expire(struct joiner *joiner, uint64_t microseconds)
{
    if (microseconds < NEWLINE_TIMEOUT / MICROSECOND)
        return;
    for (struct journal *journal;
         (journal = TAILQ_FIRST(&joiner->journals.by_age)) &&
         journal->where.microseconds < microseconds - NEWLINE_TIMEOUT / MICROSECOND;)
        release(joiner, journal, journal_shows_shared_line(journal));
    for (struct open_warp *warp = TAILQ_FIRST(&joiner->by_last_use), *newer; warp; warp = newer) {
        newer = TAILQ_NEXT(warp, link);
        close_lines(joiner, warp, microseconds - NEWLINE_TIMEOUT / MICROSECOND);
    }
}

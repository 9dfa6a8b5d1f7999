#include "joiner.h"

#include <stdlib.h>

#include "protocol/timing.h"

/* Enough for all the threads that a GPU runs at once, so only those that have ended are cut. */
enum { MEMORY_LIMIT = 48 << 20 };

/* Past this, the oldest journal is taken to be of threads with a line each. */
enum { JOURNALS_LIMIT = 8 << 20 };

struct open_line {
    uint64_t microseconds; /* These two are the first fragment's. */
    const char *place;
    struct buffer text;
};

struct warp {
    struct warp *older;
    struct warp *newer;
    uint64_t key;
    struct launch *launch;
    struct calls where; /* Its site is `shape`, since the real one may be pruned. */
    struct site shape;
    uint32_t open_lanes;
    struct open_line lines[WARP_SIZE];
};

static uint64_t key_of(const struct launch *launch, const struct calls *calls)
{
    uint32_t place[] = {calls->block[0], calls->block[1], calls->block[2], calls->warp};
    return table_hash(place, sizeof place, (uintptr_t)launch);
}

bool joiner_wants(const struct joiner *joiner, const struct launch *launch,
                  const struct calls *calls)
{
    return !calls->site->facts->ends_line ||
           (launch->journals && journal_find(&joiner->journals, launch, calls)) ||
           (launch->open_warps && table_get(&joiner->warps, key_of(launch, calls)));
}

bool joiner_has_open_lines(const struct joiner *joiner)
{
    return joiner->oldest || joiner->journals.oldest;
}

static void unlink_warp(struct joiner *joiner, struct warp *warp)
{
    *(warp->older ? &warp->older->newer : &joiner->oldest) = warp->newer;
    *(warp->newer ? &warp->newer->older : &joiner->newest) = warp->older;
}

static void link_as_newest(struct joiner *joiner, struct warp *warp)
{
    warp->older = joiner->newest;
    warp->newer = NULL;
    *(joiner->newest ? &joiner->newest->newer : &joiner->oldest) = warp;
    joiner->newest = warp;
}

static struct warp *warp_of(struct joiner *joiner, struct launch *launch, const struct calls *calls)
{
    uint64_t key = key_of(launch, calls);
    struct warp *warp = table_get(&joiner->warps, key);
    if (warp) {
        unlink_warp(joiner, warp);
        link_as_newest(joiner, warp);
        return warp;
    }
    warp = calloc(1, sizeof *warp);
    if (!warp || !table_put(&joiner->warps, key, warp)) {
        free(warp);
        return NULL;
    }
    warp->key = key;
    warp->launch = launch;
    warp->shape = *calls->site;
    warp->where = *calls;
    warp->where.site = &warp->shape;
    link_as_newest(joiner, warp);
    launch->open_warps++;
    joiner->memory += sizeof *warp;
    return warp;
}

static void write_line(struct joiner *joiner, const struct warp *warp, uint32_t lane,
                       const char *text, size_t size, bool ended_by_newline)
{
    const struct open_line *line = &warp->lines[lane];
    uint32_t thread[3];
    calls_thread(&warp->where, lane, thread);
    log_prefix_set(&joiner->renderer.prefix,
                   &(struct log_tag){line->microseconds, launch_id(warp->launch), warp->where.block,
                                     line->place});
    render_line(&joiner->renderer.prefix, thread, text, size, ended_by_newline, joiner->is_in_turns,
                output_texts(joiner->output));
    if (joiner->stop.is_watching)
        stop_at_watch_line(&joiner->stop, warp->launch, (struct span){size ? text : "", size});
}

static void close_line(struct joiner *joiner, struct warp *warp, uint32_t lane,
                       bool ended_by_newline)
{
    struct buffer *text = &warp->lines[lane].text;
    write_line(joiner, warp, lane, text->data, text->size, ended_by_newline);
    joiner->memory -= text->capacity;
    buffer_free(text);
    warp->open_lanes &= ~(1U << lane);
}

/* Closes the lines that began before that time, and frees the warp if none is left. */
static void close_lines(struct joiner *joiner, struct warp *warp, uint64_t before)
{
    for (uint32_t lanes = warp->open_lanes; lanes; lanes &= lanes - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(lanes);
        if (warp->lines[lane].microseconds < before)
            close_line(joiner, warp, lane, false);
        output_advance(joiner->output);
    }
    if (warp->open_lanes)
        return;
    unlink_warp(joiner, warp);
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

/* `text` has no newline. What cannot be held is written out as it stands. */
static void add_piece(struct joiner *joiner, struct warp *warp, uint32_t lane,
                      const struct calls *calls, const char *text, size_t size, bool ends_line)
{
    struct open_line *line = &warp->lines[lane];
    bool is_open = warp->open_lanes >> lane & 1;
    if (!is_open)
        *line = (struct open_line){calls->microseconds, calls->site->place, {0}};
    if (!joiner->is_in_turns && (is_open || !ends_line) && hold(joiner, &line->text, text, size)) {
        warp->open_lanes |= 1U << lane;
        if (ends_line || line->text.size >= LOG_TEXT_LIMIT)
            close_line(joiner, warp, lane, ends_line);
        return;
    }
    if (is_open)
        close_line(joiner, warp, lane, false);
    write_line(joiner, warp, lane, text, size, ends_line);
}

static void add_text(struct joiner *joiner, struct warp *warp, uint32_t lane,
                     const struct calls *calls, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        add_piece(joiner, warp, lane, calls, text, (size_t)((newline ? newline : end) - text),
                  newline);
        text = newline ? newline + 1 : end;
    }
}

/* Frees the warp if it has no open line, and keeps all warps within their memory. */
static void leave_warp(struct joiner *joiner, struct warp *warp)
{
    if (warp && !warp->open_lanes)
        close_lines(joiner, warp, 0);
    while (joiner->memory > MEMORY_LIMIT)
        close_lines(joiner, joiner->oldest,
                    UINT64_MAX); // NOLINT(clang-analyzer-unix.Malloc): it is unlinked.
}

/* With no memory for the warp, one on the stack writes the pieces out as they stand. */
static void add_unjoined(struct joiner *joiner, struct launch *launch, const struct calls *calls,
                         uint32_t lane, struct span text)
{
    struct warp warp = {.launch = launch, .where = *calls};
    warp.lines[lane] = (struct open_line){calls->microseconds, calls->site->place, {0}};
    const char *end = text.data + text.size;
    for (struct span line; span_take_line(&text, &line);)
        write_line(joiner, &warp, lane, line.data, line.size, line.data + line.size < end);
}

/* Passes on a journal's calls, to be joined or else to stay in their order, and frees it. */
static void release(struct joiner *joiner, struct journal *journal, bool is_in_turns)
{
    struct calls *calls = &journal->where;
    struct warp *warp = NULL;
    size_t cursor = 0;
    joiner->is_in_turns = is_in_turns;
    for (const struct journal_entry *entry; (entry = journal_next(journal, &cursor));) {
        struct span text = {(const char *)(entry + 1), entry->size};
        calls->microseconds = entry->microseconds;
        journal->shape.place = entry->place;
        if (!warp || calls->warp != entry->warp) {
            calls->warp = entry->warp;
            leave_warp(joiner, warp);
            warp = warp_of(joiner, journal->launch, calls);
        }
        if (warp)
            add_text(joiner, warp, entry->lane, calls, text.data, text.size);
        else
            add_unjoined(joiner, journal->launch, calls, entry->lane, text);
        output_advance(joiner->output); /* Each may have brought a line of a megabyte to its end. */
    }
    joiner->is_in_turns = false;
    leave_warp(joiner, warp);
    journal_free(&joiner->journals, journal);
}

static void add_call(struct joiner *joiner, struct launch *launch, struct journal **journal,
                     const struct calls *calls, uint32_t lane, struct span text)
{
    if (*journal && journal_add(&joiner->journals, *journal, calls, lane, text))
        return;
    if (*journal) {
        /* Releasing moves on to another batch, which the text may be part of. */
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
        release(joiner, joiner->journals.oldest, false);
}

static void end_journals(struct joiner *joiner, const struct launch *launch)
{
    for (struct journal *journal = joiner->journals.oldest, *newer; journal && launch->journals;
         journal = newer) {
        newer = journal->newer;
        if (journal->launch == launch)
            release(joiner, journal, journal_shows_turns(journal));
    }
}

void joiner_turn_to(struct joiner *joiner, struct launch *launch)
{
    struct launch *latest = joiner->latest;
    joiner->latest = launch;
    const struct submission *ahead = latest ? latest->submission : NULL, *next = launch->submission;
    if (!ahead || !ahead->stream || ahead->stream != next->stream ||
        ahead->context != next->context || ahead->event >= next->event)
        return;
    if (joiner->stop.is_watching) /* The match may be in a line that lacks its newline. */
        joiner_end_launch(joiner, latest);
    else
        end_journals(joiner, latest);
}

void joiner_end_launch(struct joiner *joiner, struct launch *launch)
{
    if (joiner->latest == launch)
        joiner->latest = NULL;
    end_journals(joiner, launch);
    for (struct warp *warp = joiner->oldest, *newer; warp && launch->open_warps; warp = newer) {
        newer = warp->newer;
        if (warp->launch == launch)
            close_lines(joiner, warp, UINT64_MAX);
    }
}

void joiner_expire(struct joiner *joiner, uint64_t microseconds)
{
    if (microseconds < NEWLINE_TIMEOUT / MICROSECOND)
        return;
    for (struct journal *journal;
         (journal = joiner->journals.oldest) &&
         journal->where.microseconds < microseconds - NEWLINE_TIMEOUT / MICROSECOND;)
        release(joiner, journal, journal_shows_turns(journal));
    for (struct warp *warp = joiner->oldest, *newer; warp; warp = newer) {
        newer = warp->newer;
        close_lines(joiner, warp, microseconds - NEWLINE_TIMEOUT / MICROSECOND);
    }
}

#include "render.h"

#include "log/entry.h"
#include "log/escape.h"

void renderer_free(struct renderer *renderer)
{
    buffer_free(&renderer->prefix.text);
    buffer_free(&renderer->payload);
    buffer_free(&renderer->text);
}

void calls_thread(const struct calls *calls, uint32_t lane, uint32_t thread[3])
{
    uint32_t index = calls->warp * WARP_SIZE + lane;
    uint32_t row = index / calls->site->width;
    thread[2] = row / calls->site->height;
    thread[1] = row - thread[2] * calls->site->height;
    thread[0] = index - row * calls->site->width;
}

const uint64_t *calls_payload(const struct calls *calls, const uint64_t *payload, uint32_t rank,
                              struct buffer *room)
{
    size_t count = (size_t)__builtin_popcount(calls->lanes);
    if (calls->words <= 1 || count == 1)
        return payload + (size_t)rank * calls->words;
    uint64_t *own = (uint64_t *)buffer_reserve(room, calls->words * sizeof *own);
    for (size_t word = 0; own && word < calls->words; word++)
        own[word] = payload[word * count + rank];
    return own;
}

/* For --exact: the log gets exact floats, but plain echo gets what the format asks for, so the call
 * is rendered twice. */
static const char *render_exact(struct renderer *renderer, const struct calls *calls,
                                const void *own, struct texts *out, size_t *size)
{
    const struct format *format = calls->site->format;
    size_t payload_size = calls->words * sizeof(uint64_t);
    if (out->echo_mode == ECHO_PLAIN)
        format_render(format, own, payload_size, &out->echo);
    out->cut_calls += format_render_exact(format, own, payload_size, &renderer->text);
    out->calls++;
    out->log.failed |= renderer->text.failed || out->echo.failed;
    *size = renderer->text.size;
    return span_of_buffer(&renderer->text).data;
}

const char *render_call(struct renderer *renderer, const struct calls *calls,
                        const uint64_t *payload, uint32_t rank, struct texts *out, size_t *size)
{
    struct buffer *text = out->echo_mode == ECHO_PLAIN ? &out->echo : &renderer->text;
    buffer_clear(&renderer->text);
    size_t start = text->size;
    const void *own = calls_payload(calls, payload, rank, &renderer->payload);
    if (own && calls->site->is_exact)
        return render_exact(renderer, calls, own, out, size);
    if (own)
        out->cut_calls +=
            format_render(calls->site->format, own, calls->words * sizeof *payload, text);
    out->calls++;
    out->log.failed |= !own || text->failed;
    *size = text->size - start;
    return *size ? text->data + start : "";
}

/* Echoes shared lines, and lines with terminal control codes, without their tags: a carriage return
 * would overwrite a tag. */
static void echo_for_terminal(struct buffer *echo, struct span lines, bool is_shared_line)
{
    struct log_entry entry;
    for (struct span line; span_take_line(&lines, &line);) {
        bool is_bare = log_parse(line, &entry) && (is_shared_line || log_is_styled(entry.text));
        if (is_bare)
            log_restore_styles(echo, entry.text);
        else
            span_append(echo, line);
        if (!is_bare || entry.ended_by_newline)
            buffer_puts(echo, "\n");
    }
}

static void echo_if_tagged(struct texts *out, size_t start, bool is_shared_line)
{
    if (!echo_has_tags(out->echo_mode) || out->log.failed || start == out->log.size)
        return;
    struct span lines = {out->log.data + start, out->log.size - start};
    if (out->echo_mode == ECHO_TERMINAL && (is_shared_line || memchr(lines.data, '\\', lines.size)))
        echo_for_terminal(&out->echo, lines, is_shared_line);
    else
        span_append(&out->echo, lines);
}

void render_line(const struct log_prefix *prefix, const uint32_t *thread, const char *text,
                 size_t size, bool ended_by_newline, bool is_shared_line, struct texts *out)
{
    size_t start = out->log.size;
    log_line(&out->log, prefix, thread, text, size, ended_by_newline);
    echo_if_tagged(out, start, is_shared_line);
}

void render_cut_note(const struct calls *calls, const char *launch, uint64_t before,
                     struct texts *out)
{
    if (out->cut_calls == before)
        return;
    log_note(&out->log, NOTE_CUT, calls->microseconds,
             FIELDS(field_text(KEY_ID, launch), field_number(KEY_CALLS, out->cut_calls - before)));
}

static void log_lines(struct buffer *log, const struct log_prefix *prefix, const uint32_t *thread,
                      struct span text)
{
    if (log_plain_line(log, prefix, thread, text))
        return;
    const char *end = text.data + text.size;
    for (struct span line; span_take_line(&text, &line);)
        log_line(log, prefix, thread, line.data, line.size, line.data + line.size < end);
}

/* Moves `thread` on by `lanes`, without the divisions of calls_thread(). */
static inline void step_thread(const struct site *site, uint32_t lanes, uint32_t thread[3])
{
    for (thread[0] += lanes; thread[0] >= site->width; thread[0] -= site->width) {
        if (++thread[1] == site->height) {
            thread[1] = 0;
            thread[2]++;
        }
    }
}

_Static_assert((int)FORMAT_PLAIN_LIMIT <= (int)LOG_TEXT_LIMIT, "a plain line is never split");

/* Appends the line of a plain call whose payload starts at `own`. False, with
 * nothing appended, if the call needs the general path, as when a string must be escaped. */
static inline bool log_plain_call(struct buffer *log, const struct log_prefix *prefix,
                                  const uint32_t *thread, const struct calls *calls,
                                  const uint64_t *own, size_t room)
{
    char *text = buffer_reserve(log, log_tag_room(prefix) + room);
    if (!text)
        return false;
    text = log_put_tag(text, prefix, thread, true);
    char *end = format_put_plain(text, calls->site->format, own,
                                 (size_t)__builtin_popcount(calls->lanes), calls->words);
    if (!end || (calls->site->traits->has_strings &&
                 !escape_is_needless((struct span){text, (size_t)(end - text) - 1})))
        return false;
    log->size = (size_t)(end - log->data);
    return true;
}

static void log_calls(struct renderer *renderer, const struct calls *calls, const uint64_t *payload,
                      const char *launch, struct texts *out)
{
    const struct site *site = calls->site;
    const struct log_prefix *prefix = &renderer->prefix;
    log_prefix_set(&renderer->prefix,
                   &(struct log_tag){calls->microseconds, launch,
                                     site->has_no_threads ? NULL : calls->block, site->location});
    size_t plain_room =
        site->is_exact || prefix->text.failed ? 0 : format_plain_room(site->format, calls->words);
    uint32_t thread[3];
    const uint32_t *shown = site->has_no_threads ? NULL : thread;
    calls_thread(calls, 0, thread);
    for (uint32_t lanes = calls->lanes, last = 0, rank = 0; lanes; lanes &= lanes - 1, rank++) {
        uint32_t lane = (uint32_t)__builtin_ctz(lanes);
        step_thread(site, lane - last, thread);
        last = lane;
        if (plain_room &&
            log_plain_call(&out->log, prefix, shown, calls, payload + rank, plain_room))
            continue;
        struct span text;
        text.data = render_call(renderer, calls, payload, rank, out, &text.size);
        log_lines(&out->log, prefix, shown, text);
    }
}

void render_log(struct renderer *renderer, const struct calls *calls, const uint64_t *payload,
                const char *launch, struct texts *out)
{
    uint64_t cut_before = out->cut_calls;
    log_calls(renderer, calls, payload, launch, out);
    render_cut_note(calls, launch, cut_before, out);
}

static void echo_plain(struct renderer *renderer, const struct calls *calls,
                       const uint64_t *payload, struct buffer *echo)
{
    const struct format *format = calls->site->format;
    size_t plain_room = format_plain_room(format, calls->words);
    uint32_t count = (uint32_t)__builtin_popcount(calls->lanes);
    for (uint32_t rank = 0; rank < count; rank++) {
        const uint64_t *own;
        char *to = plain_room ? buffer_reserve(echo, plain_room) : NULL;
        if (to && (to = format_put_plain(to, format, payload + rank, count, calls->words)))
            echo->size = (size_t)(to - echo->data);
        else if ((own = calls_payload(calls, payload, rank, &renderer->payload)))
            format_render(format, own, calls->words * sizeof *own, echo);
        else
            echo->failed = true;
    }
}

void render_echo(struct renderer *renderer, const struct calls *calls, const uint64_t *payload,
                 const char *launch, struct texts *out)
{
    if (out->echo_mode == ECHO_PLAIN) {
        echo_plain(renderer, calls, payload, &out->echo);
        return;
    }
    buffer_clear(&out->log);
    log_calls(renderer, calls, payload, launch, out);
    echo_if_tagged(out, 0, false);
    out->echo.failed |= out->log.failed;
}

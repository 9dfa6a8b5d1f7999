#include "import.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/digits.h"
#include "base/table.h"
#include "log/escape.h"
#include "plain.h"
#include "prefix.h"

enum {
    PROCESS_LIMIT = 1 << 16,
    UNWRITTEN_MEMORY = 16 << 20, /* For all logs together. */
};

struct importer {
    struct import *import;
    struct file_cache *cache;
    uint64_t begin, end;
    int fd, error;
    char line_end;

    /* What the first pass learns of plain text. */
    uint32_t forms, seen_forms;
    bool is_tight;
    uint64_t lines, ranked_lines;

    /* The second pass measures each log, and the third, which meets them in the same order, writes
     * them. */
    bool is_writing;
    struct table current; /* For each prefix's key, the index of its newest log. */
    size_t started;
    struct buffer joined, bare, text, label;
};

static size_t digits_before(struct span line, size_t at)
{
    size_t count = 0;
    while (count < at && isdigit((unsigned char)line.data[at - count - 1]))
        count++;
    return count;
}

/* Where the tag starts whose launch has its `#` at `hash`. */
static size_t start_of_tag(struct span line, size_t hash)
{
    const char *space = memrchr(line.data, ' ', hash);
    size_t name = space ? (size_t)(space + 1 - line.data) : 0;
    if (name > DIGITS_FRACTION + 2 && digits_before(line, name - 1) == DIGITS_FRACTION) {
        size_t point = name - DIGITS_FRACTION - 2;
        if (line.data[point] == '.' && digits_before(line, point))
            return point - digits_before(line, point);
    }
    /* With no time, a prefix may touch the name, whose own colons are in `::` and `[abi:`. */
    for (size_t at = hash; at > name + 1; at--)
        if (line.data[at - 1] == ':' && line.data[at] != ':' && line.data[at - 2] != ':' &&
            !span_ends_with((struct span){line.data, at}, "[abi:"))
            return at;
    return name;
}

static bool is_launch_number(struct span rest)
{
    size_t size = span_starts_with(rest, "?");
    while (size < rest.size && isdigit((unsigned char)rest.data[size]))
        size++;
    return size && span_starts_with(span_from(rest, size), " b(");
}

/* The search ends at the first tag or note, so that printed text is never taken for one. */
static bool find_entry(struct span line, struct log_entry *entry, struct prefix *prefix)
{
    for (const char *hash = line.data;
         (hash = memchr(hash, '#', (size_t)(line.data + line.size - hash))); hash++) {
        size_t at = (size_t)(hash - line.data);
        bool is_tag = is_launch_number(span_from(line, at + 1));
        if (!is_tag && !span_starts_with(span_from(line, at), "# "))
            continue;
        at = is_tag ? start_of_tag(line, at) : at;
        if (log_parse(span_from(line, at), entry))
            return prefix_parse((struct span){line.data, at}, prefix) || is_tag;
        if (is_tag || at > PATH_MAX)
            break;
    }
    return false;
}

/* A note of an unknown type may as well be a comment of the host's. */
static bool is_of_a_log(struct span line)
{
    struct log_entry entry;
    struct prefix prefix;
    return find_entry(line, &entry, &prefix) && entry.note != NOTE_UNKNOWN;
}

bool import_has_entry(struct span start)
{
    start.size = strnlen(start.data, start.size);
    struct buffer bare = {0};
    bool found = false;
    for (struct span line; !found && span_take_line(&start, &line);)
        found = is_of_a_log(plain_bare(&bare, line));
    buffer_free(&bare);
    return found;
}

/* Whether the text starts as Triton's device_print does, with `pid (X, Y, Z) idx (`. */
static bool parse_triton_pid(struct span text, uint32_t pid[3])
{
    static const char *const before[] = {"pid (", ", ", ", "};
    text = plain_trim(text);
    for (int axis = 0; axis < 3; axis++) {
        if (!span_starts_with(text, before[axis]))
            return false;
        text = span_from(text, strlen(before[axis]));
        uint64_t number = log_parse_number(text);
        size_t size = 0;
        while (size < text.size && isdigit((unsigned char)text.data[size]))
            size++;
        if (!size || size > sizeof "4294967295" || number > UINT32_MAX)
            return false;
        pid[axis] = (uint32_t)number;
        text = span_from(text, size);
    }
    return span_starts_with(text, ") idx (");
}

/* Triton puts nothing before its `pid`, so whatever stands there is proved to be a prefix. */
static bool survey_line(struct importer *importer, struct span line)
{
    if (is_of_a_log(line))
        return importer->import->is_plain = false;
    uint32_t pid[3];
    importer->lines += line.size > 0;
    struct prefix prefix = prefix_take(&line, PREFIX_ALL_FORMS, false);
    if (parse_triton_pid(line, pid))
        importer->forms |= prefix.forms;
    importer->seen_forms |= prefix.forms;
    importer->is_tight |= prefix.is_tight;
    importer->ranked_lines += prefix.rank != LOG_NO_RANK;
    return true;
}

static void settle_forms(struct importer *importer)
{
    struct import *import = importer->import;
    if (!(importer->forms & importer->seen_forms & prefix_rank_forms())) {
        if (import->expects_ranks)
            importer->forms |= prefix_rank_forms();
        else
            import->may_have_ranks =
                import->is_plain && importer->ranked_lines > importer->lines / 2;
    }
    importer->forms &= importer->seen_forms;
}

static bool add_log(struct importer *importer, const struct prefix *prefix)
{
    struct buffer *label = &importer->label;
    struct imported_log log = {.rank = prefix->rank};
    buffer_clear(label);
    if (prefix->local_rank != LOG_NO_RANK) {
        buffer_printf(label, "task%d.local%d", prefix->rank, prefix->local_rank);
        log.rank = LOG_NO_RANK;
    } else if (prefix->rank != LOG_NO_RANK && prefix->name.size) {
        buffer_printf(label, "rank%d", prefix->rank);
    }
    buffer_puts(label, label->size && prefix->name.size ? "." : "");
    escape_remainder(label, prefix->name);
    if (label->size)
        log.label = strdup(buffer_string(label));
    if (!label->failed && (log.label || !label->size) && vector_push(&importer->import->logs, log))
        return true;
    free(log.label);
    return false;
}

/* The log that a line with this prefix goes to, or NULL. A head always starts another. */
static struct imported_log *log_of(struct importer *importer, const struct prefix *prefix,
                                   bool is_head)
{
    struct import *import = importer->import;
    uint64_t key =
        span_hash(prefix->name, (uint64_t)prefix->rank << 32 | (uint32_t)prefix->local_rank);
    size_t *index = table_get(&importer->current, key);
    if (index && !is_head)
        return &import->logs.items[*index];
    if (importer->started == (importer->is_writing ? import->logs.count : PROCESS_LIMIT))
        return NULL;
    index = table_ensure(&importer->current, key, sizeof *index);
    if (!index || !(importer->is_writing || add_log(importer, prefix))) {
        importer->error = ENOMEM;
        return NULL;
    }
    return &import->logs.items[*index = importer->started++];
}

static void write_out(struct importer *importer, struct imported_log *log)
{
    struct span rest = span_of_buffer(&log->unwritten);
    if (log->unwritten.failed)
        importer->error = ENOMEM;
    else if (rest.size > log->end - log->begin - log->written)
        importer->error = ESTALE; /* The text has changed since it was measured. */
    while (rest.size && !importer->error) {
        ssize_t size = TEMP_FAILURE_RETRY(
            pwrite(importer->fd, rest.data, rest.size, (off_t)(log->begin + log->written)));
        if (size < 0) {
            importer->error = errno;
            break;
        }
        log->written += (size_t)size;
        rest = span_from(rest, (size_t)size);
    }
    buffer_free(&log->unwritten);
}

static void put_plain_line(struct buffer *out, struct span text)
{
    uint32_t pid[3];
    char block[DIGITS_TRIPLE_ROOM] = "?";
    if (parse_triton_pid(text, pid))
        *digits_put_triple(block, pid) = '\0';
    buffer_puts(out, "?#? b(");
    buffer_puts(out, block);
    buffer_puts(out, ") t(?) | ");
    log_escape(out, text);
}

static bool copy_line(struct importer *importer, struct span line)
{
    struct import *import = importer->import;
    struct buffer *text = &importer->text;
    struct log_entry entry = {.note = NOTE_NONE};
    struct prefix prefix;
    buffer_clear(text);
    if (import->is_plain) {
        prefix = prefix_take(&line, importer->forms, importer->is_tight);
        /* A blank line between the ranks' lines is no sign of one more process. */
        if (prefix.rank == LOG_NO_RANK && !plain_trim(line).size &&
            importer->forms & prefix_rank_forms())
            return true;
        put_plain_line(text, line);
    } else if (find_entry(line, &entry, &prefix)) {
        span_append(text, entry.whole);
    } else {
        import->skipped += importer->is_writing && !plain_is_blank(line);
        return true;
    }
    buffer_puts(text, "\n");
    struct imported_log *log = log_of(importer, &prefix, entry.note == NOTE_HEAD);
    if (text->failed) {
        importer->error = ENOMEM;
    } else if (!log) {
        import->skipped += importer->is_writing;
    } else if (!importer->is_writing) {
        log->end += text->size;
    } else {
        span_append(&log->unwritten, span_of_buffer(text));
        if (log->unwritten.size > UNWRITTEN_MEMORY / (import->logs.count + 64))
            write_out(importer, log);
    }
    return true;
}

/* Takes the line at `*at`. `*is_whole` is false if that line is torn, or is longer than
 * LOG_LINE_LIMIT and so is taken in parts. A line that runs into a hole may end within a number, so
 * the text after the hole is taken in its place. */
static struct span take_line(struct importer *importer, uint64_t *at, bool *is_whole)
{
    for (size_t size = 1;; size = size < CACHE_STEP ? CACHE_STEP : 2 * size) {
        struct span line = cache_read(importer->cache, *at, size);
        if (line.size > importer->end - *at)
            line.size = importer->end - *at;
        const char *newline = memchr(line.data, importer->line_end, line.size);
        size_t hole = plain_find_hole(
            (struct span){line.data, newline ? (size_t)(newline - line.data) : line.size});
        if (hole != PLAIN_NO_HOLE) {
            importer->import->has_hole = true;
            *at = cache_skip_zeros(importer->cache, *at + hole);
            *is_whole = false;
            if (*at >= importer->end)
                return span_of("");
            size = 0;
            continue;
        }
        *is_whole = newline || line.size < size;
        if (!*is_whole && size < LOG_LINE_LIMIT)
            continue;
        line.size = newline ? (size_t)(newline - line.data) : line.size;
        *at = *is_whole && !newline ? importer->end : *at + line.size + (newline != NULL);
        *is_whole &= newline || !importer->import->is_torn;
        return line;
    }
}

/* Carriage returns end lines only in text with no newline, since progress bars print them too. */
static char find_line_end(struct file_cache *cache, uint64_t at, uint64_t end)
{
    for (struct span bytes; at < end && (bytes = cache_read(cache, at, CACHE_STEP)).size;
         at += bytes.size)
        if (memchr(bytes.data, '\n', bytes.size < end - at ? bytes.size : end - at))
            return '\n';
    return '\r';
}

typedef bool line_visitor(struct importer *importer, struct span line);

static bool visit_joined(struct importer *importer, line_visitor *visit)
{
    struct span line = plain_bare(&importer->bare, span_of_buffer(&importer->joined));
    if (importer->joined.failed || importer->bare.failed)
        importer->error = ENOMEM;
    return !importer->error && visit(importer, line) && !importer->error;
}

/* Calls `visit` with each line, without its colours, until that returns false. */
static void each_line(struct importer *importer, line_visitor *visit)
{
    struct buffer *joined = &importer->joined;
    bool has_line = false, was_whole = true;
    table_free(&importer->current, free);
    importer->started = 0;
    for (uint64_t at = importer->begin; at < importer->end;) {
        bool is_whole;
        struct span line = take_line(importer, &at, &is_whole);
        if (!is_whole || !was_whole) {
            importer->import->skipped += importer->is_writing && was_whole;
        } else if (has_line && joined->size < LOG_LINE_LIMIT && prefix_take_continuation(&line)) {
            span_append(joined, line);
        } else if (has_line && !visit_joined(importer, visit)) {
            return;
        } else {
            has_line = true;
            span_assign(joined, line);
        }
        was_whole = is_whole;
    }
    if (has_line)
        visit_joined(importer, visit);
}

int import_text(struct import *import, struct file_cache *cache, uint64_t begin, uint64_t end,
                int fd)
{
    struct importer importer = {import, cache, begin, end, fd, .forms = prefix_sure_forms()};
    importer.line_end = find_line_end(cache, begin, end);
    import->is_plain = true;
    each_line(&importer, survey_line);
    settle_forms(&importer);
    each_line(&importer, copy_line);
    uint64_t at = 0;
    VECTOR_EACH (log, &import->logs) {
        log->begin = at;
        at = log->end += at;
    }
    importer.is_writing = true;
    each_line(&importer, copy_line);
    VECTOR_EACH (log, &import->logs)
        write_out(&importer, log);
    table_free(&importer.current, free);
    buffer_free(&importer.joined);
    buffer_free(&importer.bare);
    buffer_free(&importer.text);
    buffer_free(&importer.label);
    return importer.error;
}

void import_free(struct import *import)
{
    VECTOR_EACH (log, &import->logs)
        free(log->label);
    vector_free(&import->logs);
}

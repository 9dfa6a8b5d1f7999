/* Takes apart the log's lines and notes. */
#ifndef CUSCRIBE_LOG_ENTRY_H
#define CUSCRIBE_LOG_ENTRY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/words.h"
#include "schema.h"

/* A launch as the log names it: KERNEL#N. */
struct log_id {
    struct span text; /* Empty in a note that names no launch. */
    struct span kernel;
    uint64_t number; /* 0 where the log has `?`. */
};

static inline bool log_id_equal(const struct log_id *a, const struct log_id *b)
{
    return a->number == b->number && span_equal(a->kernel, b->kernel);
}

/* An output line or a note. Its spans are as the log has them, escapes included. */
struct log_entry {
    struct span whole;
    enum log_note note;    /* NOTE_NONE, which is 0, for an output line. */
    uint64_t microseconds; /* TIME_UNKNOWN for an output line without one. */
    struct log_id id;
    struct span text; /* What was printed, or a note's fields. */

    struct span type; /* A note's name, also where the schema lacks it. */

    bool has_block, has_thread,
        ended_by_newline; /* These and the fields below are for output lines only. */
    uint32_t block[3], thread[3];
    struct span site;
};

/* Whether this is a line of plain text, which the host may as well have printed as the GPU. */
static inline bool log_is_plain(const struct log_entry *entry)
{
    return entry->microseconds == TIME_UNKNOWN && !entry->has_thread &&
           span_is(entry->id.kernel, "?");
}

/* Whether a line came through the driver's FIFO. A line of --print-arg or --watch has no block
 * either, but has a site. */
static inline bool log_is_from_fifo(const struct log_entry *entry)
{
    return !entry->has_block && !entry->site.size && !log_is_plain(entry);
}

/* False if the line is neither an output line nor a note. */
bool log_parse(struct span line, struct log_entry *entry);

/* The start of a tag, `SECONDS KERNEL#N b(X,Y,Z) t(`, which the lines of a warp share. It is kept
 * so that it is parsed only once. A zeroed struct matches no line. */
struct log_tag_start {
    struct span text;
    uint64_t microseconds;
    struct log_id id;
    bool has_block;
    uint32_t block[3];
};

/* As log_parse(), but faster if the line starts with `known->text`. Otherwise `known` is updated to
 * point into this line, so the caller must zero it before the line's memory is reused. */
bool log_parse_next(struct span line, struct log_entry *entry, struct log_tag_start *known);

/* Reads `SECONDS KERNEL#N ` from the start of an output line. Returns its size, or 0. */
size_t log_parse_line_start(struct span line, uint64_t *microseconds, struct log_id *id);

/* log_move_texts() copies the entry's texts to `to`, which has room for log_texts_size() bytes, and
 * points the entry at the copies. `whole` becomes empty, and a NUL follows the kernel's name. */
size_t log_texts_size(const struct log_entry *entry);
void log_move_texts(struct log_entry *entry, char *to);

/* Takes the first `key=value` off a note's fields. The value comes without its quotes. */
bool log_take_field(struct span *fields, struct span *key, struct span *value);

/* The value of a note's field. If the note lacks the field, the result is an empty span or 0. */
struct span log_field(const struct log_entry *note, enum log_key key);
uint64_t log_field_number(const struct log_entry *note, enum log_key key);

/* Parse a field's value. If the value is of another type, the result is 0 or false. */
uint64_t log_parse_number(struct span value);
bool log_parse_triple(struct span value, uint32_t triple[3]);

#endif

/* Puts output lines and notes into the text that docs/log-format.md describes. */
#ifndef CUSCRIBE_LOG_COMPOSE_H
#define CUSCRIBE_LOG_COMPOSE_H

#include <stdint.h>

#include "base/digits.h"
#include "base/span.h"
#include "log_schema.h"

/* Lines */

struct log_tag {
    uint64_t microseconds;
    const char *launch;    /* KERNEL#N, either part `?` if unknown. */
    const uint32_t *block; /* Three values, or NULL if block and thread are unknown. */
    const char *site;      /* FILE:LINE from log_site(), or NULL. */
};

/* The part of a tag that a warp's lines share, rendered once. A zeroed struct is ready for use. */
struct log_prefix {
    struct buffer text;
    size_t thread_at; /* Where in the text the thread goes. */
};

void log_prefix_set(struct log_prefix *prefix, const struct log_tag *tag);

static inline char *log_put_triple(char *to, const uint32_t *value)
{
    *to = '?';
    return value ? digits_put_triple(to, value) : to + 1;
}

static inline size_t log_tag_room(const struct log_prefix *prefix)
{
    return prefix->text.size + DIGITS_TRIPLE_ROOM + SPAN_OVERRUN;
}

/* Writes all of a line that comes before its text, and returns the end. `prefix->text` must not
 * have failed. */
static inline char *log_put_tag(char *to, const struct log_prefix *prefix, const uint32_t *thread,
                                bool ended_by_newline)
{
    struct span tag = {prefix->text.data, prefix->text.size};
    size_t thread_at = prefix->thread_at;
    to = log_put_triple(span_copy_over(to, (struct span){tag.data, thread_at}), thread);
    to = span_copy_over(to, span_from(tag, thread_at));
    return span_copy(to, ended_by_newline ? span_of("| ") : span_of("+ "));
}

/* Appends one line. `text` is any bytes but a newline; `thread` is three values, or NULL. */
void log_line(struct buffer *out, const struct log_prefix *prefix, const uint32_t *thread,
              const char *text, size_t size, bool ended_by_newline);

/* A faster log_line() for the usual `text`: one line of printable ASCII that ends in its newline.
 * For any other text it appends nothing and returns false. */
bool log_plain_line(struct buffer *out, const struct log_prefix *prefix, const uint32_t *thread,
                    struct span text);

/* Appends FILE:LINE in a form that cannot break a tag. */
void log_site(struct buffer *out, const char *file, unsigned line);

/* Notes: `# TYPE time=SECONDS key=value ...` */

/* One `key=value`. Make it with the field_*() functions below. */
struct note_field {
    enum { FORM_END, FORM_OMITTED, FORM_TEXT, FORM_NUMBER, FORM_HEX, FORM_TRIPLE } form;
    enum log_key key;
    union {
        const char *text;
        uint64_t number;
        const uint32_t *triple;
    };
};

/* The `fields` argument of the functions that write notes. NULL stands for no fields. */
#define FIELDS(...) ((const struct note_field[]){__VA_ARGS__, {.form = FORM_END}})

/* `field` is evaluated only if `is_present`. */
#define field_if(is_present, field) \
    ((is_present) ? (field) : (struct note_field){.form = FORM_OMITTED})

/* The field is omitted if `text` is NULL. */
static inline struct note_field field_text(enum log_key key, const char *text)
{
    return (struct note_field){text ? FORM_TEXT : FORM_OMITTED, key, .text = text};
}

static inline struct note_field field_nonempty(enum log_key key, const char *text)
{
    return field_if(*text, field_text(key, text));
}

static inline struct note_field field_number(enum log_key key, uint64_t number)
{
    return (struct note_field){FORM_NUMBER, key, .number = number};
}

static inline struct note_field field_nonzero(enum log_key key, uint64_t number)
{
    return field_if(number, field_number(key, number));
}

static inline struct note_field field_hex(enum log_key key, uint64_t number)
{
    return (struct note_field){FORM_HEX, key, .number = number};
}

static inline struct note_field field_triple(enum log_key key, const uint32_t triple[3])
{
    return (struct note_field){FORM_TRIPLE, key, .triple = triple};
}

/* The `why` of a `lost` note. */
struct note_field field_loss_reason(enum loss_reason reason);

void log_note(struct buffer *out, enum log_note note, uint64_t microseconds,
              const struct note_field *fields);

/* The two halves of log_note(), for a note whose fields come from two places. */
void log_note_begin(struct buffer *out, enum log_note note, uint64_t microseconds,
                    const struct note_field *fields);
void log_note_end(struct buffer *out, const struct note_field *fields);

/* These append one part of a tag or a field. A triple that is NULL gives `?`. */
void log_number(struct buffer *out, uint64_t value);
void log_triple(struct buffer *out, const uint32_t *value);
void log_seconds(struct buffer *out, uint64_t microseconds);
void log_value(struct buffer *out, const char *value);

#endif

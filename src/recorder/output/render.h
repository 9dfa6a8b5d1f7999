/* Turns records into log text and echo. Rendering touches no shared state, so any thread may do
 * it. */
#ifndef CUSCRIBE_RENDER_H
#define CUSCRIBE_RENDER_H

#include "base/buffer.h"
#include "log/write/compose.h"
#include "printf/format.h"
#include "protocol/options.h"
#include "recorder/ledger/kernels.h"
#include "ring.h"

/* A printf call in the source, as run by one kernel with one shape of block. */
struct site {
    struct format *format;
    const struct format_facts *traits;
    size_t format_size;
    /* A copy of a format that stock CUDA garbles, until its `format` note is written. */
    char *garbled_text;
    struct kernel *kernel;
    const char *location;
    uint32_t grid_high;
    uint32_t width;
    uint32_t height;
    /* For a record of our kernels for --print-arg and --watch, its description's `site`; else 0. */
    uint64_t buffer_site;
    bool has_no_threads; /* Its lines get no block or thread. */
    bool is_filed;
    bool is_exact; /* For --exact. */
};

/* A record whose site and time are known. */
struct calls {
    const struct site *site;
    uint64_t microseconds;
    uint32_t block[3];
    uint32_t lanes;
    uint32_t warp;
    uint32_t words;
};

static inline size_t calls_payload_size(const struct calls *calls)
{
    return (size_t)__builtin_popcount(calls->lanes) * calls->words * sizeof(uint64_t);
}

/* Where text goes. A zeroed struct with its `echo_mode` set is ready for use. */
struct texts {
    enum echo_mode echo_mode;
    struct buffer log;
    struct buffer echo;
    uint64_t calls;
    uint64_t cut_calls;
    uint64_t fifo_lines;
};

/* One thread's working space. A zeroed struct is ready for use. */
struct renderer {
    struct log_prefix prefix;
    struct buffer payload;
    struct buffer text;
};

void renderer_free(struct renderer *renderer);

void calls_thread(const struct calls *calls, uint32_t lane, uint32_t thread[3]);

/* The payload of the record's `rank`th active lane. Interleaved words are gathered in `room`. NULL
 * if memory ran out. */
const uint64_t *calls_payload(const struct calls *calls, const uint64_t *payload, uint32_t rank,
                              struct buffer *room);

/* Renders the call of the record's `rank`th active lane, and adds it to plain echo. The text is
 * valid until the next use of `renderer` or `out`. */
const char *render_call(struct renderer *renderer, const struct calls *calls,
                        const uint64_t *payload, uint32_t rank, struct texts *out, size_t *size);

/* Appends a line to the log, and to tagged echo. With `is_shared_line`, the text is one thread's
 * piece of a line that several print, and a terminal gets it without a tag. */
void render_line(const struct log_prefix *prefix, const uint32_t *thread, const char *text,
                 size_t size, bool ended_by_newline, bool is_shared_line, struct texts *out);

/* Writes a `cut` note if `out->cut_calls` has risen above `before`. */
void render_cut_note(const struct calls *calls, const char *launch, uint64_t before,
                     struct texts *out);

/* These two render calls that each start a line and end in a newline, and so need no joining.
 * render_log() takes texts whose echo is off. render_echo() uses `out->log` as working space. */
void render_log(struct renderer *renderer, const struct calls *calls, const uint64_t *payload,
                const char *launch, struct texts *out);
void render_echo(struct renderer *renderer, const struct calls *calls, const uint64_t *payload,
                 const char *launch, struct texts *out);

#endif

/* Logs what libcuda printed from its own FIFO, which has no block or thread in it. */
#ifndef CUSCRIBE_FIFO_TEXT_H
#define CUSCRIBE_FIFO_TEXT_H

#include "sink.h"

/* A zeroed struct is ready for use. */
struct fifo_text {
    bool knows_author; /* The next three fields are up to date; see pipeline_launches_changed(). */
    /* The only launch that can be printing, or NULL. It may have been freed unless
     * `knows_author`. */
    struct launch *launch;
    bool is_wanted;
    struct buffer author;
    struct buffer line;
    struct log_prefix prefix;
    uint64_t line_began;
};

/* False if memory ran out. */
bool fifo_text_add(struct fifo_text *fifo, struct sink *sink, const char *text, size_t size);

/* Logs the unfinished line as it stands, if it began before the log time `microseconds`. */
void fifo_text_flush(struct fifo_text *fifo, struct sink *sink, uint64_t microseconds);

#endif

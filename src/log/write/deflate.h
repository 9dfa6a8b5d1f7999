/* Compresses log text to a raw deflate stream (RFC 1951), which any gzip reads. */
#ifndef CUSCRIBE_LOG_DEFLATE_H
#define CUSCRIBE_LOG_DEFLATE_H

#include "base/span.h"
#include "repeats.h"

/* One thread's working space. It needs no preparing. */
struct deflater {
    struct repeat_finder finder;
    uint32_t tokens[MOST_TOKENS];
};

/* Appends the stream for any bytes, of under 4 GiB. */
void deflate_text(struct deflater *deflater, struct span text, struct buffer *out);

#endif

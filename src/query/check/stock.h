/* What the same run would have lost or garbled without cuscribe. */
#ifndef CUSCRIBE_QUERY_CHECK_STOCK_H
#define CUSCRIBE_QUERY_CHECK_STOCK_H

#include "summary.h"

/* How much of the driver's FIFO one launch or one window would take. A window is all the launches
 * between two flush points. */
struct fifo_usage {
    uint64_t calls, bytes, launches;
    uint64_t fifo; /* The size that the FIFO would have had. */
};

struct stock {
    struct query query;

    /* The launch that stock_next_overflow() has found. */
    struct log_id id;
    struct fifo_usage launch, window;
};

struct stock_log {
    struct summary summary;
    struct notes formats; /* The `format` notes, of formats that stock CUDA garbles. */
    const char *doubt;    /* Why the figures may be too low, or NULL. */

    /* These members are complete once stock_next_overflow() has returned false. */
    uint64_t overflows;
    struct fifo_usage fullest; /* The window that needs the largest FIFO. */
    uint64_t recommended_fifo; /* 0 if no size is enough. */
};

struct stock *stock_read(struct log_reader *logs, const struct filter *filter);

/* Reads the log at `place`, and frees the one before. NULL past the last log. */
struct stock_log *stock_log(struct stock *stock, size_t place);

/* Moves on to the log's next launch whose window would overflow. */
bool stock_next_overflow(struct stock *stock, struct stock_log *log);

#endif

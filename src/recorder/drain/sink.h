/* The later stages, as the readers of rings, FIFO text and assert messages need them. */
#ifndef CUSCRIBE_SINK_H
#define CUSCRIBE_SINK_H

#include "recorder/output/joiner.h"

struct sink {
    struct channel *channel;
    struct ledger *ledger;
    struct output *output;
    struct joiner *joiner;
    struct table noted_formats;  /* Hashes of the formats that have a `format` note. */
    struct table buffers;        /* By the id of their event_buffer; see buffer_lines.c. */
    uint32_t watches_with_lines; /* Bit N is for the Nth spec of --watch. */
    bool has_filtered_change;    /* A capture filter has left out a line of a watch. */
    bool has_warned_of[LOSS_KINDS];
};

#endif

/* One context's ring, and all that the parts of its drain share. */
#ifndef CUSCRIBE_SOURCE_H
#define CUSCRIBE_SOURCE_H

#include "recorder/output/joiner.h"
#include "sites.h"

/* Where records go. */
struct sink {
    struct channel *channel;
    struct ledger *ledger;
    struct output *output;
    struct joiner *joiner;
    struct table noted_formats;
    bool has_warned_of[LOSS_KINDS];
};

struct source {
    struct sink *sink;
    struct context *context;
    struct ring_reader reader;
    struct sites sites;
    bool has_had_module; /* Until then the ring has few pages, and reading would make the rest. */

    /* The shim announces a launch before it runs. So once the events have been read after a record
     * was seen, they hold all that is needed to place it. Both are positions in the ring. */
    uint64_t seen_until;
    uint64_t announced_until;
};

/* Whether the events that the next record may need have been read. */
static inline bool source_is_announced(const struct source *source)
{
    return source->reader.position < source->announced_until;
}

/* The value that a marker carries. */
static inline uint64_t marker_value(const struct ring_record *marker)
{
    return marker->ticks << 32 | marker->grid_low;
}

static inline uint64_t grid_id_of(const struct ring_record *record, const struct site *site)
{
    return (uint64_t)site->grid_high << 32 | record->grid_low;
}

#endif

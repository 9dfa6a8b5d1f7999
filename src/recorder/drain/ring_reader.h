/* Takes records out of one ring. A wild kernel can write anything there, so nothing is trusted. */
#ifndef CUSCRIBE_RING_READER_H
#define CUSCRIBE_RING_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "ring.h"

struct ring_reader {
    struct ring_control *control;
    uint64_t size;
    uint64_t salt;
    uint64_t head;     /* What the next record's seal must hold. */
    uint64_t position; /* Bytes taken, ever. */
    struct buffer copy;
};

/* A record, copied out of the ring and valid until the next ring_next(). */
struct ring_record {
    uint64_t block; /* As in struct record. */
    uint64_t ticks;
    uint32_t lanes;
    uint32_t grid_low;
    uint32_t warp;
    uint32_t slot;
    uint32_t words; /* In each lane's payload. */
    bool files_slot;
    const struct description *description; /* Or NULL. The format follows it. */
    size_t format_size;
    const uint64_t *payload;
};

/* `control` starts RING_DATA_OFFSET + size bytes; `size` is a power of two. */
void ring_reader_init(struct ring_reader *reader, void *control, uint64_t size, uint64_t salt);
void ring_reader_free(struct ring_reader *reader);

/* Reads the next record and returns its size; 0 if it is not finished, or makes no sense. */
uint32_t ring_next(struct ring_reader *reader, struct ring_record *record);

/* Steps past the record that ring_next() gave. */
void ring_pass(struct ring_reader *reader, const struct ring_record *record, uint32_t size);

/* Lets the GPU reuse all that was passed. */
void ring_release(struct ring_reader *reader);

/* Like ring_next(), for the record at this distance ahead. */
uint32_t ring_peek(const struct ring_reader *reader, uint64_t distance, struct buffer *copy,
                   struct ring_record *record);

/* How far finished records run on from the one at distance `from`; it stops looking at `to`. */
uint64_t ring_sealed_bytes(const struct ring_reader *reader, uint64_t from, uint64_t to);

/* The best mark that a record has left between these distances ahead of the next record. */
enum record_state ring_look_ahead(const struct ring_reader *reader, uint64_t from, uint64_t to);

/* The next record that is finished; the next that is even begun; or, if none is finished, past the
 * last that is begun. */
enum skip_goal { SKIP_TO_SEALED, SKIP_TO_ANY, SKIP_TO_THE_END };

/* Steps over an unfinished or damaged stretch. Returns whether it moved, and in `calls` how many
 * calls the stretch held. */
bool ring_skip(struct ring_reader *reader, enum skip_goal goal, uint64_t *calls);

/* Whether one of the device's heads lies past what was taken, and near enough to be true. */
bool ring_is_behind(const struct ring_reader *reader, uint64_t head);

/* How many bytes ahead that head lies. */
uint64_t ring_distance_to(const struct ring_reader *reader, uint64_t head);

/* Steps to the device's own head, and returns the calls that lay before it. */
uint64_t ring_skip_to(struct ring_reader *reader, uint64_t head);

#endif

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
    uint64_t position; /* Bytes taken since the ring was made. */
    struct buffer copy;
};

/* A record, valid until the next ring_next(). Its payload may still lie in the ring, so a value
 * that is checked must be copied first. */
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

/* `control` points to RING_DATA_OFFSET + `size` bytes. `size` is a power of two. */
void ring_reader_init(struct ring_reader *reader, void *control, uint64_t size, uint64_t salt);
void ring_reader_free(struct ring_reader *reader);

/* Reads the next record and returns its size; 0 if the record is unfinished or damaged. */
uint32_t ring_next(struct ring_reader *reader, struct ring_record *record);

/* Steps past the record that ring_next() gave. */
void ring_pass(struct ring_reader *reader, const struct ring_record *record, uint32_t size);

/* Lets the GPU reuse the space of the records that were passed. */
void ring_release(struct ring_reader *reader);

/* As ring_next(), for the record `distance` bytes ahead, with `copy` as its working space. */
uint32_t ring_peek(const struct ring_reader *reader, uint64_t distance, struct buffer *copy,
                   struct ring_record *record);

/* The bytes of consecutive finished records that start `from` bytes ahead. The scan stops at
 * distance `to`. */
uint64_t ring_sealed_bytes(const struct ring_reader *reader, uint64_t from, uint64_t to);

/* The state of the most complete record that starts between the distances `from` and `to`. */
enum record_state ring_look_ahead(const struct ring_reader *reader, uint64_t from, uint64_t to);

/* Where ring_skip() stops: at the next finished record, or at the next record that is even begun.
 * SKIP_TO_THE_END is as SKIP_TO_SEALED, but with no finished record it goes past the last begun
 * one. */
enum skip_goal { SKIP_TO_SEALED, SKIP_TO_ANY, SKIP_TO_THE_END };

/* Steps over an unfinished or damaged stretch. Returns whether it moved, and in `calls` how many
 * calls the stretch held. */
bool ring_skip(struct ring_reader *reader, enum skip_goal goal, uint64_t *calls);

/* Whether `head`, which the device reported, is ahead of the reader by at most one lap. A head
 * further off is damaged. */
bool ring_is_behind(const struct ring_reader *reader, uint64_t head);

/* How many bytes `head` lies ahead of the reader. */
uint64_t ring_distance_to(const struct ring_reader *reader, uint64_t head);

/* Steps to `head`, which the device reported, and returns the number of calls skipped. */
uint64_t ring_skip_to(struct ring_reader *reader, uint64_t head);

#endif

/* Keeps the last line of each warp of some launches, in bounded memory, and gives them back block
 * by block. A launch can have nearly as many warps as lines, so a warp must cost less than reading
 * a line does. A tally, with its values of fixed size, costs several times that. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_WARPS_H
#define CUSCRIBE_QUERY_POSTMORTEM_WARPS_H

#include "query/grid.h"
#include "query/query.h"

/* The latest of some output lines, and their count. A zeroed struct has seen no line. */
struct last_line {
    uint64_t lines, microseconds;
    uint64_t order;      /* Among lines of one microsecond, the later in the log has the higher. */
    uint64_t texts_hash; /* Of all the lines' texts and threads, in any order. */
    uint32_t block[3], thread[3];
    bool has_block, has_thread, ended_by_newline;
    uint8_t site_size, text_size;
    char site[51], text[160]; /* A longer site or text is shortened, with `...` in the gap. */
};

void last_line_add(struct last_line *last, const struct log_entry *line);

/* The spans of the result point into `last` and `id`. */
struct log_entry last_line_entry(const struct last_line *last, const struct log_id *id);

/* The last line of each warp of one block that printed, by rising warp number. */
struct block_lines {
    uint64_t lines, texts_hash; /* The sums over the warps. */
    size_t count, latest;       /* `latest` is the index of the warp that printed last. */
    struct warp_line {
        uint32_t serial, warp;
        struct last_line last;
    } warps[WARPS_PER_BLOCK];
};

/* The block's latest line, with the count of all its warps' lines. */
struct last_line block_last_line(const struct block_lines *block);

/* A zeroed struct with `query` set is empty. It takes over the query's sorter. */
struct warps {
    struct query *query;
    uint64_t added;              /* The highest `order` so far. */
    bool hashes_texts;           /* If false, each `texts_hash` is 0. */
    struct recent_warps *recent; /* Emptied into the sorter whenever it is full. */
    struct block_lines block;
};

/* `serial` is the caller's number for the line's launch. */
void warps_add(struct warps *warps, uint32_t serial, uint32_t warp, const struct log_entry *line);

/* Take the launches by rising `serial`, and of each first the lines that have no block, as if they
 * were of one. The blocks then come in the grid's order. A result is valid until the next call, and
 * NULL if there is no more. Nothing can be added after the first call. */
const struct block_lines *warps_take_untagged(struct warps *warps, uint32_t serial);
const struct block_lines *warps_take_block(struct warps *warps, uint32_t serial);

void warps_clear(struct warps *warps);

#endif

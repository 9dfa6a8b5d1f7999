/* One run's lines, in an order that does not depend on scheduling. */
#ifndef CUSCRIBE_DIFF_SIDE_H
#define CUSCRIBE_DIFF_SIDE_H

#include "reading.h"

/* A line with its fragments joined, as a key and value of key_pack_line(). */
struct packed_line {
    struct buffer key, value;
};

struct side {
    struct reading *reading;
    bool by_rank; /* Processes are paired by rank, and not by their place. */
    struct sorter *sorter;

    bool has_line;
    struct packed_line line;
    bool has_ahead;
    struct span ahead_key, ahead_value;
};

bool side_has_distinct_ranks(const struct side *side);

/* Reads everything, and takes the first line. */
void side_load(struct side *side);
void side_advance(struct side *side);
void side_free(struct side *side);

/* The part of the key that names the thread, and the part that names the launch. */
struct span packed_thread(const struct packed_line *line);
struct span packed_launch(const struct packed_line *line);

void packed_copy(struct packed_line *to, const struct packed_line *from);
void packed_free(struct packed_line *line);

/* Returns the line's process. */
const struct log_process *side_unpack(const struct side *side, const struct packed_line *line,
                                      struct log_entry *entry);

#endif

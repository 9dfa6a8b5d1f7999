/* A record of which blocks printed, and where in their log, made during one pass over the lines.
 * From it a launch can be mapped, or its lines found, with no further pass. It is a scratch file of
 * runs, which are lines of one block that follow each other. */
#ifndef CUSCRIBE_QUERY_LINES_TRAIL_H
#define CUSCRIBE_QUERY_LINES_TRAIL_H

#include "timeline.h"

struct trail_run {
    uint64_t piece;  /* See log_record. */
    uint32_t launch; /* A hash, which tells apart the launches whose runs interleave. */
    uint32_t block[3];
    uint16_t lines, matches;
    uint32_t has_block;
};

enum { TRAIL_PAGE = 512 };

struct trail {
    struct query query; /* Its tally is the timeline; read that with timeline_next(). */
    FILE *file;         /* NULL while all runs fit in `page`. */
    uint64_t runs;
    uint64_t runs_read; /* A measure of work. */

    /* The runs from number `page_start` on: first those that wait to be written, and after
     * trail_end() those that were read last. */
    struct trail_run page[TRAIL_PAGE];
    uint64_t page_start, page_count;

    bool may_be_new; /* False if the launch of the latest line had surely printed before. */
};

/* One launch's runs that are yet to be read. */
struct trail_walk {
    struct trail *trail;
    uint32_t launch;
    uint64_t next, last;
};

/* trail_new() does not read the logs. The caller passes the records of one pass to trail_add(), and
 * then calls trail_end(). `matches` marks a line, to be counted apart. */
struct trail *trail_new(struct log_reader *logs, const struct filter *filter);
void trail_add(struct trail *trail, const struct log_record *record, bool matches);
void trail_end(struct trail *trail);

/* Frees what query_free() does not. */
void trail_close(struct trail *trail);

struct trail_walk trail_walk(struct trail *trail, const struct log_id *id,
                             const struct launch_slice *slice);

/* The walk's next run, valid until the next call for any walk. NULL at the end. */
const struct trail_run *trail_next(struct trail_walk *walk);

#endif

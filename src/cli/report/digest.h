/* The lines most worth keeping of logs that are too long to keep whole: each log's first and last,
 * the first that match, those around its fault or hang, and the last of the blocks that failed or
 * stand out. Every log gets a fair share. */
#ifndef CUSCRIBE_CLI_REPORT_DIGEST_H
#define CUSCRIBE_CLI_REPORT_DIGEST_H

#include "query/incident.h"
#include "query/lines/trail.h"

/* `size` is the budget for all lines that are kept; `size_of` gives what one line takes of it. */
struct digest_request {
    uint64_t size;
    size_t (*size_of)(const struct log_entry *line);
    /* Lines that match are kept first; unlike the filter's pattern, this one drops no line. May be
     * NULL. */
    struct pattern *wanted;
};

/* Consecutive pieces of a log, which the second pass reads or skips together. */
struct digest_chapter {
    struct log_stretch pieces;
    uint64_t lines_before, size_before, match_size_before; /* In its log. */
    uint64_t size, match_size;
};

struct digest_log {
    uint64_t lines, matches;
    struct kept *first_match;

    /* `size` and `match_size` are the summed `size_of` of all lines and of the matching ones.
     * `failure_at` is what `size` was at the fault or hang. */
    uint64_t size, match_size, failure_at;
    struct incident incident;
    bool has_landmark; /* With no fault or hang, `failure_at` is that of digest_mark(). */
    /* In the second pass: the same two sums so far, the lines so far, and the count and position
     * of the last one kept. */
    uint64_t at, match_at, lines_at, lines_told, position_told;
};

enum { DIGEST_BLOCKS = 8, BLOCK_PIECES = 4 };

/* A block whose last lines are kept. In a large grid they lie far from the failure's note. */
struct digest_block {
    const struct log_record *launch;
    uint32_t index[3];
    struct block_piece {
        uint64_t piece, lines;
    } pieces[BLOCK_PIECES]; /* The last pieces of its log in which it printed, the latest first. */
    uint64_t lines_left;    /* In `pieces`, that the second pass has yet to meet. */
};

struct digest {
    struct query query;
    struct digest_request request;
    /* The most of the budget that one log may use for its first and last lines, its matches, and
     * the lines around its failure. */
    uint64_t ends_share, match_share, failure_share;
    struct digest_block blocks[DIGEST_BLOCKS];
    size_t block_count;
    uint64_t block_share, block_room; /* Of the budget: for each block, and what is left for all. */
    uint64_t marked_at;
    struct digest_log *marked;
    struct digest_log *latest; /* With its place, to spare most lines a look-up. */
    size_t latest_place;
    VECTOR(struct digest_chapter) chapters;
    size_t next_chapter; /* In the second pass, the first that has not begun. */
};

struct digest_line {
    const struct log_record *record;
    bool matches;
    uint64_t skipped; /* How many lines of the same log were left out just before this one. */
    uint64_t advance; /* Of the record's `position`, since the log's last line that was kept. */
};

/* digest_new() does not read the logs: the caller passes every record of one pass to digest_add(),
 * which tells whether it is a line that matches. */
struct digest *digest_new(struct log_reader *logs, const struct filter *filter,
                          const struct digest_request *request);
bool digest_add(struct digest *digest, const struct log_record *record);

/* Keeps the lines around the one just added, in place of any marked before, unless its log has a
 * fault or hang. */
void digest_mark(struct digest *digest, const struct log_record *line);

/* Asks for the last lines of a block, unless DIGEST_BLOCKS have been asked for. `launch` names its
 * process and its launch, and must outlast the second pass. digest_locate_blocks() must then find
 * the blocks of that `launch`, by its runs in the trail. */
void digest_want_block(struct digest *digest, const struct log_record *launch,
                       const uint32_t index[3]);
void digest_locate_blocks(struct digest *digest, const struct log_record *launch,
                          struct trail_walk walk);

/* The digest's counts for the log at `place`; NULL past the last log. */
struct digest_log *digest_log(struct digest *digest, size_t place);

/* digest_start_lines() begins the second pass, in which digest_next_line() gives the lines to keep.
 * Nothing else may read the logs meanwhile. A row is valid until the next call. Read all rows,
 * since the last call frees the chapters. */
void digest_start_lines(struct digest *digest);
bool digest_next_line(struct digest *digest, struct digest_line *row);

#endif

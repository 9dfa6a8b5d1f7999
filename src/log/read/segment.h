/* Finds the logs in a file, which may hold several, each packed in its own way. */
#ifndef CUSCRIBE_LOG_SEGMENT_H
#define CUSCRIBE_LOG_SEGMENT_H

#include "base/vector.h"
#include "log/entry.h"

/* One log's stretch of a file that can be read at any offset. */
struct log_segment {
    int fd; /* Owned by the segment, until a feed's cache takes it over. */
    uint64_t begin, end;
    bool indexed;  /* The segment consists of our members, and is not plain text. */
    bool may_grow; /* The segment is the end of the file that the user named. */
    bool has_path; /* The segment is in that file, and not in a scratch copy. */
    bool running;  /* A writer holds the file's lock. */
    /* If the segment was unpacked from ordinary gzip: that data ended early, or failed its
     * checks. */
    bool torn, damaged;
    uint64_t stored_bytes;

    /* What import_text() found, for a segment that it made. */
    int rank;
    char *label; /* Owned by the segment, until a process takes it over. */
    uint64_t stray;
    bool may_have_ranks, has_hole;
};

typedef VECTOR(struct log_segment) segment_list;

struct segment_options {
    /* The first log is taken to fill the file, which spares the search for its end. Plain text is
     * refused, since it is no run's log. */
    bool only_start;
    bool expects_ranks; /* A prefix such as `3: ` on a line of text is taken for a rank. */
};

/* Appends a segment for each log in the file. Returns NULL, or what is wrong with the file. */
const char *segments_find(int fd, struct segment_options options, segment_list *segments);

#endif

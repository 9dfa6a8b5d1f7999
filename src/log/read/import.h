/* Rewrites text that is not simply a log, such as a job's saved output, as a log for each process.
 * If the text has tagged lines or notes, those are kept and its other lines are skipped. Otherwise
 * it is plain text, and all its lines are kept: nothing tells the GPU's from the host's. */
#ifndef CUSCRIBE_LOG_READ_IMPORT_H
#define CUSCRIBE_LOG_READ_IMPORT_H

#include "base/vector.h"
#include "file_cache.h"

/* One process's stretch of the rewritten text. */
struct imported_log {
    int rank;    /* Or LOG_NO_RANK. */
    char *label; /* NULL if the rank says all. */
    uint64_t begin, end;

    struct buffer unwritten;
    uint64_t written;
};

struct import {
    /* Set by the caller. */
    bool expects_ranks; /* A prefix that may be a rank is taken for one. */
    bool is_torn;       /* The text ends early, so a last line with no newline is left out. */

    VECTOR(struct imported_log) logs;
    uint64_t skipped; /* Lines that are in none of the logs. */
    bool is_plain, has_hole;
    bool may_have_ranks; /* Most lines start like a launcher's, but were left as they are. */
};

/* Rewrites the bytes from `begin` to `end` into the file `fd`. Returns an errno, or 0. */
int import_text(struct import *import, struct file_cache *cache, uint64_t begin, uint64_t end,
                int fd);
void import_free(struct import *import);

/* Whether these bytes start with text that has an output line or a note in it. */
bool import_has_entry(struct span start);

#endif

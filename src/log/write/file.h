/* Creates a log, appends members to it and closes it. */
#ifndef CUSCRIBE_LOG_FILE_H
#define CUSCRIBE_LOG_FILE_H

#include "pack.h"

struct log_file;

/*
 * Creates DIR/NAME.log.gz, or a numbered variant if that exists, and writes the notes in `head` as
 * its first member. NULL only if memory ran out. Whatever goes wrong with the disk, here or later,
 * gets one warning on stderr and is counted; the caller carries on. The process ignores SIGXFSZ
 * from here on. `max_size` is 0 for none, and is raised to 16 KiB if it is less.
 */
struct log_file *log_file_create(const char *dir, const char *name, uint64_t max_size,
                                 const struct buffer *head);

struct log_counts {
    uint64_t lines;  /* Lines that are in the file. */
    uint64_t lost;   /* Lines that were appended, but not written or later dropped for max_size. */
    uint64_t capped; /* Those of `lost` that were dropped to make room for newer lines. */
};

struct log_file_facts {
    const char *path; /* Empty while the file cannot be created. */
    uint64_t key, size, members;
};

struct log_file_facts log_file_describe(const struct log_file *file);

void log_file_append(struct log_file *file, struct log_member *member, uint64_t microseconds);

/* Warns, once, that memory ran out before some text became a member. The caller counts the loss. */
void log_file_warn_of_memory(struct log_file *file);

/* Writes `last_notes` and frees `file`. The notes end in an unfinished `close` note, to which the
 * counts are added. `path`, of PATH_MAX bytes, receives the log's final path, or none if
 * nothing could be written. */
struct log_counts log_file_close(struct log_file *file, struct buffer *last_notes,
                                 uint64_t microseconds, char *path);

#endif

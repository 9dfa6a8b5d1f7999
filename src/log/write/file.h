/* Creates a log, appends members to it and closes it. */
#ifndef CUSCRIBE_LOG_FILE_H
#define CUSCRIBE_LOG_FILE_H

#include "pack.h"

struct log_file;

/*
 * Creates DIR/NAME.log.gz, or a numbered variant if that exists, and writes the notes in `head` as
 * its first member. NULL only if memory ran out. Whatever goes wrong with the disk, here or later,
 * gets one warning on stderr and is counted; the caller carries on. The process ignores SIGXFSZ
 * from here on. `max_size` is 0 for none, and counts as 16 KiB if it is less.
 */
struct log_file *log_file_create(const char *dir, const char *name, uint64_t max_size,
                                 const struct buffer *head);

struct log_file_facts {
    const char *path; /* Empty if it was not created. */
    uint64_t key, size, members;
};

struct log_file_facts log_file_describe(const struct log_file *file);

void log_file_append(struct log_file *file, struct log_member *member, uint64_t microseconds);

/* For text that memory ran out on before it was a member. The caller counts the loss. */
void log_file_warn_of_memory(struct log_file *file);

/* Writes `last_notes`, which end in an open `close` note; this adds the counts to it and ends it.
 * Frees the file. `path`, of PATH_MAX bytes, receives its final path. */
struct log_counts log_file_close(struct log_file *file, struct buffer *last_notes,
                                 uint64_t microseconds, char *path);

#endif

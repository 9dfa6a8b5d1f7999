/* Small questions and chores on the file system. */
#ifndef CUSCRIBE_BASE_FILES_H
#define CUSCRIBE_BASE_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Closes descriptor `first` and all higher ones. Safe in the fork of a threaded process. */
void descriptors_close_from(int first);

/* Whether both paths lead to one file. */
bool is_same_file(const char *one, const char *other);

/* $TMPDIR, or /tmp if that variable is unset or empty. */
const char *temporary_folder(void);

/* A file in temporary_folder() that vanishes when it is closed. NULL, with errno set,
 * on failure. */
FILE *scratch_file(void);

/* Creates each missing folder of `path` up to its last slash. `path` is changed meanwhile, and put
 * back. Returns the errno of the first mkdir() that failed, or 0. */
int make_parent_folders(char *path, mode_t mode);

/* Finds the file that execvp() would run for `command`. */
bool find_program(const char *command, char path[PATH_MAX]);

#endif

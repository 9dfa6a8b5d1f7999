/*
 * Tells apart the builds of a program or library that have had one path. The shim takes the version
 * from what is loaded, and the recorder reads symbols only from a file that has the same.
 */
#ifndef CUSCRIBE_CODE_VERSION_H
#define CUSCRIBE_CODE_VERSION_H

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* A hash of the build id in this PT_NOTE segment, or 0 if it has none. */
uint64_t code_version_in_notes(const char *notes, size_t size, uint64_t segment_alignment);

/* The version of a file that has no build id. It changes when the file is written to
 * or replaced. */
uint64_t code_version_of_file(const struct stat *status);

#endif

/* Reads one line of a source file, to quote it. */
#ifndef CUSCRIBE_SOURCE_LINE_H
#define CUSCRIBE_SOURCE_LINE_H

#include <stdbool.h>
#include <stdint.h>

enum { SOURCE_LINE_SIZE = 200 };

/* Gives it without the space around it, and cut to fit. False if it is empty or cannot be read, or
 * if the file was modified after `ran_at`, in nanoseconds of CLOCK_REALTIME. */
bool source_line_read(const char *path, uint64_t line, uint64_t ran_at,
                      char text[SOURCE_LINE_SIZE]);

#endif

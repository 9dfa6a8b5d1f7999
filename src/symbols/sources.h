/* Source files: whose they are, and the text of a line of device code. */
#ifndef CUSCRIBE_SYMBOLS_SOURCES_H
#define CUSCRIBE_SYMBOLS_SOURCES_H

#include "base/span.h"
#include "host_code.h"
#include "line_table.h"

/* Whether `path` is among the headers of CUDA, Thrust, CUB, C++ or PyTorch, or in Triton's own
 * library. A report passes over such a line, to the one that called it. */
bool source_is_toolkit(struct span path);

/* Reads the source line at `place`, trimmed and cut to fit. False if it is empty or cannot be read,
 * or if the file is not the one that was compiled. Where the compiler did not record the file's
 * time, the file must be no newer than `started_at`, in nanoseconds of CLOCK_REALTIME. */
bool source_place_read(const struct source_place *place, uint64_t started_at,
                       char text[SOURCE_LINE_SIZE]);

#endif

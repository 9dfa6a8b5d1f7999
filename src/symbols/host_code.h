/* Maps an address in a host program or library to its function and source line, and quotes the
 * line. */
#ifndef CUSCRIBE_SYMBOLS_HOST_CODE_H
#define CUSCRIBE_SYMBOLS_HOST_CODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

struct host_code;

/* The strings last until the next host_code_find() for the same host_code. */
struct host_place {
    const char *symbol; /* Perhaps mangled. Each of the strings is NULL if unknown. */
    const char *folder; /* The folder that a relative `file` is in. */
    const char *file;
    unsigned line;
};

typedef VECTOR(struct host_place) host_place_list;

/* Maps the file now, so that it can still be read after it is replaced. Its symbols are used only
 * if it has the `version` that ran; see code_version.h. NULL if memory ran out. */
struct host_code *host_code_open(const char *path, uint64_t version);
void host_code_close(struct host_code *code);

/* Appends a host_place for each function that is inlined at the address, innermost first, and then
 * one for the function that they are in. `code` may be NULL. */
void host_code_find(struct host_code *code, uint64_t address, host_place_list *places);

enum { SOURCE_LINE_SIZE = 200 };

/* Reads a line of a source file, trimmed and cut to fit. False if the line is empty or cannot be
 * read, or if the file was modified after `ran_at`, in nanoseconds of CLOCK_REALTIME. */
bool source_line_read(const char *path, uint64_t line, uint64_t ran_at,
                      char text[SOURCE_LINE_SIZE]);

#endif

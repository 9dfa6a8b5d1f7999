/* Maps an address in a program or a library to its function and source line. */
#ifndef CUSCRIBE_HOST_CODE_H
#define CUSCRIBE_HOST_CODE_H

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

struct host_code;

/* Its strings last until the next call for that host_code. */
struct host_place {
    const char *symbol; /* Perhaps mangled. NULL if unknown, as the next two. */
    const char *folder; /* That a relative `file` is in. */
    const char *file;
    unsigned line;
};

/* Maps the file, so that it may then be replaced, and reads nothing yet. It is used only if it is
 * the `version` that ran, see code_version.h. NULL if memory ran out. */
struct host_code *host_code_open(const char *path, uint64_t version);
void host_code_close(struct host_code *code);

/* Appends a host_place for each function that is inlined at the address, innermost first, and then
 * one for the function that they are in. `code` may be NULL. */
void host_code_find(struct host_code *code, uint64_t address, struct buffer *places);

#endif

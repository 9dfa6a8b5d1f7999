/* The program and the libraries that the dynamic loader has mapped. */
#ifndef CUSCRIBE_OBJECTS_H
#define CUSCRIBE_OBJECTS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* It lasts for as long as the address that it was found by stays mapped. */
struct object {
    const char *name;            /* As the loader has it, so empty for the program. */
    uintptr_t bias;              /* An address less this is the one in the file's symbols. */
    const uint8_t *unwind_index; /* Its .eh_frame_hdr, or NULL. */
    uint64_t build_id;           /* A hash of it, or 0 if the linker wrote none. */
    uint64_t file_offset;        /* Of the address. */
    bool is_writable;            /* There, so that memory may differ from the file. */
};

bool object_find(uintptr_t address, struct object *object);

/* Appends an absolute path and a NUL. */
void object_path(const struct object *object, struct buffer *path);

/* Rises whenever a library is unloaded. */
uint64_t objects_unloaded(void);

#endif

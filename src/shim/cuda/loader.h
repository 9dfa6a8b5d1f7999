/* The dynamic loader's own functions, past our hook on dlsym. */
#ifndef CUSCRIBE_SHIM_CUDA_LOADER_H
#define CUSCRIBE_SHIM_CUDA_LOADER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define EXPORT __attribute__((visibility("default")))

/* dlsym is called inside a sanitizer's start-up, before instrumented code or libc's can run. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void (*any_function)(void);
typedef void *(*dlsym_function)(void *handle, const char *name);

/* The dlsym that the application would have reached without us, and a call of it. */
dlsym_function chained_dlsym(void);
void *next_dlsym(void *handle, const char *name);

/* libc's own, past any other preload's. */
void *libc_symbol(const char *name);
void *plain_dlsym(void *handle, const char *name);
void *plain_dlopen(const char *name, int flags);

/* Looks `name` up in the global scope. A miss leaves nothing for the application's dlerror(). */
void *global_symbol(const char *name);

/* The program or library that holds this address, or NULL. */
struct link_map *loader_object_at(const void *address);

/* Makes the library that holds the address `inside` call `function` where it calls `name`. */
void loader_divert_import(const void *inside, const char *name, any_function function);

/* It lasts for as long as the address that it was found by stays mapped. */
struct mapped_object {
    const char *name;            /* As the loader has it, so empty for the program. */
    uintptr_t bias;              /* An address less this is the one in the file's symbols. */
    const uint8_t *unwind_index; /* Its .eh_frame_hdr, or NULL. */
    uint64_t build_id;           /* A hash of it, or 0 if the linker wrote none. */
    uint64_t file_offset;        /* Of the address. */
    bool is_writable;            /* There, so that memory may differ from the file. */
};

bool object_find(uintptr_t address, struct mapped_object *object);

/* Appends an absolute path and a NUL. */
void object_path(const struct mapped_object *object, struct buffer *path);

/* Rises whenever a library is unloaded. */
uint64_t objects_unloaded(void);

#endif

/* The dynamic loader: its own functions, past our hook on dlsym, and the objects that it has
 * mapped. An object is the program or a shared library. */
#ifndef CUSCRIBE_SHIM_CUDA_LOADER_H
#define CUSCRIBE_SHIM_CUDA_LOADER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define EXPORT __attribute__((visibility("default")))

/* RUNS_EARLY is for code that our dlsym reaches: a sanitizer calls dlsym as it starts, before
 * instrumented code or libc's can run. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void (*any_function)(void);
typedef void *(*dlsym_function)(void *handle, const char *name);

/* chained_dlsym() is the dlsym that the application would have reached without us, and next_dlsym()
 * calls that. */
dlsym_function chained_dlsym(void);
void *next_dlsym(void *handle, const char *name);

/* These three go to libc itself, past any other preload. */
void *libc_symbol(const char *name);
void *plain_dlsym(void *handle, const char *name);
void *plain_dlopen(const char *name, int flags);

/* Looks `name` up in the global scope. A miss leaves nothing for the application's dlerror(). */
void *global_symbol(const char *name);

/* The program or library that holds this address, or NULL. */
struct link_map *loader_object_at(const void *address);

/* What the library that holds the address `inside` gets when it calls `name`, which may be another
 * tool's function. NULL if the library has no such import. */
any_function loader_import(const void *inside, const char *name);

/* Patches the library that holds the address `inside`, so that its calls of `name` go to
 * `function`. */
void loader_divert_import(const void *inside, const char *name, any_function function);

/* What object_find() tells of an address. Valid while that address stays mapped. */
struct mapped_object {
    const char *name;            /* As the loader has it: empty for the program. */
    uintptr_t bias;              /* Subtract from an address to get the file's own. */
    const uint8_t *unwind_index; /* Its .eh_frame_hdr, or NULL. */
    uint64_t build_id;           /* A hash of the build id, or 0 if there is none. */
    uint64_t file_offset;        /* Where the address lies in the file. */
    bool is_writable;            /* If so, memory at the address may differ from the file. */
};

bool object_find(uintptr_t address, struct mapped_object *object);

/* Appends the object's absolute path and a NUL to `path`. */
void object_path(const struct mapped_object *object, struct buffer *path);

/* A count that rises whenever a library is unloaded. */
uint64_t objects_unloaded(void);

#endif

/* The modules and libraries that the application has loaded, and the kernels it got from them. */
#ifndef CUSCRIBE_SHIM_CODE_MODULES_H
#define CUSCRIBE_SHIM_CODE_MODULES_H

#include <stdint.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/table.h"
#include "base/vector.h"
#include "events.h"
#include "image/cubin.h"
#include "shim/context/contexts.h"

/* One loaded module or library. */
struct loaded_module {
    void *handle;
    struct cuda_context *context;  /* NULL for a library, which loads into every context. */
    enum printing printing;        /* Of the kernels that can print. */
    struct table printing_kernels; /* Those kernels, by kernel_id(). If it is empty, any might. */
    uint64_t code;                 /* See event_kernel_code. */
    struct graft graft;
    struct buffer image; /* What the driver got in place of the original; it may keep using it. */
    struct buffer original;          /* The cubin before the graft, if it has a line table. */
    VECTOR(uint64_t) handles;        /* Of its kernels, and of a library's modules. */
    SLIST_ENTRY(loaded_module) link; /* In a list of units that are in no table. */
    struct lifetime lifetime; /* A hold is taken under the lock of a table that has the unit. */
    atomic_bool has_run;
};

typedef VECTOR(struct loaded_module *) module_list;

struct kernel_info {
    uint64_t id;
    struct loaded_module
        *module; /* NULL for a guess, if we never saw it load, or perhaps if it is silent. */
    enum printing printing;
    bool is_guess; /* It is known only by its name, which several libraries may have. */
};

uint64_t kernel_id(const char *symbol);

/* Tells the recorder the symbol behind an id. */
void kernel_announce(const char *symbol);

void module_free(struct loaded_module *module);

/* Takes over a unit whose handle is set. False if memory ran out; the unit is then not taken. */
bool modules_add(struct loaded_module *module);

/* Hands back the unit that was loaded under this handle, or NULL, and forgets its kernels. */
struct loaded_module *modules_remove(const void *handle);

/* Refuses new holds, and waits for the others. units_add() undoes it. */
void module_end(struct loaded_module *module);

void modules_forget_context(const struct cuda_context *context);
bool modules_have_grafted_library(void);

/* Appends a pointer to each grafted library that has this kernel; with 0, to each from which any
 * kernel has been taken. The application may unload these at any time, so each gets a hold, which
 * the caller releases. */
void modules_hold_libraries(uint64_t kernel, module_list *list);

/* For a handle that the calling thread's own call keeps alive. NULL if it is unknown. */
struct loaded_module *modules_find(const void *handle);

void modules_note_library_module(CUlibrary library, CUmodule cu_module);
void modules_note_kernel(const void *owner, const void *handle, const char *symbol);

/* Returns whether that was news. */
bool modules_note_function(CUkernel kernel, CUfunction function);

/* Takes a CUfunction or a CUkernel, and asks the driver about one that no hook saw. */
struct kernel_info modules_find_kernel(const void *handle);

/* The same for a graph's node, whose handle may never have passed a hook: it asks afresh. */
struct kernel_info modules_find_node_kernel(const void *handle);

/* The kernel's id, or 0 if it is not remembered as one that cannot print. */
uint64_t silent_kernel(uint64_t handle);

#endif

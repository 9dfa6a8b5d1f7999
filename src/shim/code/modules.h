/* The modules that the application has loaded, and the kernels that it got from them. In the shim,
 * "module" covers a CUlibrary as well as a CUmodule. */
#ifndef CUSCRIBE_SHIM_CODE_MODULES_H
#define CUSCRIBE_SHIM_CODE_MODULES_H

#include <stdint.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/table.h"
#include "base/vector.h"
#include "events.h"
#include "image/cubin.h"
#include "parameters.h"
#include "shim/context/contexts.h"

/* One loaded CUmodule or CUlibrary. */
struct loaded_module {
    void *handle;
    struct cuda_context *context;  /* NULL for a library, which loads into every context. */
    enum printing printing;        /* Where the output of `printing_kernels` goes. */
    struct table printing_kernels; /* By kernel_id(). If empty, any kernel might print. */
    uint64_t code;                 /* An event_code's id, CODE_UNKNOWN or CODE_CANNOT_ASSERT. */
    unsigned sm;                   /* The architecture for which that code was picked. */
    uint64_t cubin;                /* From parameters_note_cubin(), or 0. */
    struct graft graft;
    /* `image` is what the driver got in place of the original. The driver may keep reading it. */
    struct buffer image;
    struct buffer original; /* The cubin before the graft, if it has a line table. */
    /* `handles` has those of the module's kernels, and of a library's CUmodules. */
    VECTOR(uint64_t) handles;
    SLIST_ENTRY(loaded_module) link; /* Used only while the module is in no table. */
    /* A hold on `lifetime` is taken under the lock of a table that has the module. */
    struct lifetime lifetime;
    atomic_bool has_run;
};

typedef VECTOR(struct loaded_module *) module_list;

struct kernel_info {
    uint64_t id;
    /* `module` is NULL if `is_guess`, or if we never saw the load. It may also be NULL for a kernel
     * that cannot print. */
    struct loaded_module *module;
    enum printing printing;
    bool is_guess;     /* The kernel is known only by a name, which libraries may share. */
    bool is_cu_kernel; /* The handle is known to be a CUkernel. */
    const struct cuda_context *context; /* Set for a CUfunction, if its context is known. */
    uint64_t asked_contexts; /* Bit `id % 64`: its CUfunction in that context was asked for. */
    bool has_stack_need;
    uint32_t stack_need;                   /* See modules_stack_need(). */
    const struct parameter_layout *layout; /* NULL until modules_parameters() has asked. */
};

uint64_t kernel_id(const char *symbol);

/* Tells the recorder that kernel_id(symbol) stands for `symbol`. */
void kernel_announce(const char *symbol);

void module_free(struct loaded_module *module);

/* Takes ownership of `module`, whose handle is set. False if memory ran out; the caller then still
 * owns the module. */
bool modules_add(struct loaded_module *module);

/* Returns the module that was loaded as `handle`, or NULL, and forgets its kernels. The caller then
 * owns the module. */
struct loaded_module *modules_remove(const void *handle);

/* Refuses new holds on `module`, and waits for the others. modules_add() undoes this. */
void module_end(struct loaded_module *module);

void modules_forget_context(const struct cuda_context *context);
bool modules_have_grafted_library(void);

/* Appends to `list` each grafted library that has `kernel`; with 0, each from which any kernel has
 * been taken. The application may unload a library at any time, so each gets a hold, which the
 * caller releases. */
void modules_hold_libraries(uint64_t kernel, module_list *list);

/* The module behind `handle`, or NULL. No hold is taken, so the calling thread's own driver call
 * must keep the module alive. */
struct loaded_module *modules_find(const void *handle);

void modules_note_library_module(CUlibrary library, CUmodule cu_module);
void modules_note_kernel(const void *owner, const void *handle, const char *symbol);

/* Notes that `function` is `kernel` in some context, and returns whether that was not known. */
bool modules_note_function(CUkernel kernel, CUfunction function);

/* Describes a CUfunction or a CUkernel, and asks the driver about a handle that no hook saw. */
struct kernel_info modules_find_kernel(const void *handle);

/* modules_find_kernel() for a graph's node. The driver may have reused a handle that never passed a
 * hook, so it is asked again about such a handle. */
struct kernel_info modules_find_node_kernel(const void *handle);

/* The bytes of stack that each thread of `kernel` is stated to need. The driver is asked once for
 * each handle, since asking costs a third of a launch. */
uint32_t modules_stack_need(struct kernel_info kernel, const void *handle, CUdevice device);

/* Call before `handle` is launched in `context`, or becomes a node there. If it is a CUkernel, this
 * notes its CUfunction, once: only that has the kernel's address, and after a fault the driver
 * refuses to give it. The launch would load the function anyway. A NULL `context` is the current
 * one. */
void modules_find_function(const struct cuda_context *context, const void *handle);

struct nearest_kernel {
    uint64_t id; /* 0 if there is none. */
    uint64_t entry;
    uint64_t code; /* As in event_kernel_code. */
    unsigned sm;
    struct buffer graft; /* The kernel's cubin if that was grafted. The caller frees it. */
    size_t searched;     /* How many functions had an address. */
};

/* The kernel of `context` that begins nearest below `pc`. `entry_word` is the word of a CUfunction
 * that has its address. */
struct nearest_kernel modules_nearest_kernel(const struct cuda_context *context, uint64_t pc,
                                             size_t entry_word);

/* The parameters of the kernel behind `handle`, which must be valid; NULL if they cannot be had.
 * The driver is asked once, or each time if no hook would tell us of the handle's reuse. */
const struct parameter_layout *modules_parameters(const void *handle);

/* The id of the kernel behind `handle`, if that is cached as one that cannot print; else 0. Most
 * launches are of such a silent kernel, so this takes no lock. */
uint64_t silent_kernel(uint64_t handle);

#endif

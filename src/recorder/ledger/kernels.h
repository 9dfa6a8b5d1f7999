/* The kernels that the shim has named, and the count of launches under each short name. */
#ifndef CUSCRIBE_KERNELS_H
#define CUSCRIBE_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/range.h"
#include "base/table.h"

/* What --launch and --stop-at keep. A zeroed struct keeps all. */
struct launch_filter {
    const char *globs; /* The kernels that --launch names; NULL or empty for all. */
    struct ranges numbers;
    bool is_stopped;
    /* The event of the launch in which --stop-at matched; 0 if the host did not launch it. */
    uint64_t last_event;
};

/* A kernel's short name, as in a line's tag. The instances of a template share one. */
struct kernel_name {
    char *text;
    uint64_t launches;
    bool is_wanted; /* The name matches both --kernel and --launch. */
    const struct launch_filter *filter;
    bool is_of_transfer; /* Such as cuMemcpy, which is numbered like a kernel. */
};

struct kernel {
    char *symbol;
    /* `signature` and `name` are demangled on first use, as most kernels are never launched. */
    char *signature;
    struct kernel_name *name;
    size_t counted_launches; /* Launches in flight whose id_range comes from the driver's count. */
    bool has_fifo_note;
};

/* A zeroed struct with its `globs` set is ready for use. */
struct kernels {
    const char *globs; /* The value of --kernel; empty for all. */
    struct launch_filter filter;
    struct table by_id;
    struct table names;
    bool has_failed; /* Memory ran out, so a launch may have gone uncounted. */
};

void kernels_learn(struct kernels *kernels, uint64_t id, const char *symbol);

/* NULL if the id is unknown, or memory ran out. */
struct kernel *kernels_find(struct kernels *kernels, uint64_t id);

void kernels_free(struct kernels *kernels);

/* The demangled name with its parameters. NULL if memory ran out. */
const char *kernel_signature(struct kernel *kernel);

#endif

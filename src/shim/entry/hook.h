/* Our exported driver functions, and the way from each to its handler or straight to the driver. */
#ifndef CUSCRIBE_SHIM_ENTRY_HOOK_H
#define CUSCRIBE_SHIM_ENTRY_HOOK_H

#include <errno.h>

#include "shim/cuda/loader.h"
#include "shim/hooks/rows.h"

struct hook {
    const char *name;
    any_function ours;
    handler *handle;
    unsigned flags;
    void *_Atomic drivers;
    void *_Atomic next; /* `drivers`, unless another preload stands in between. */
};

/* Fills in the hook's `drivers` and `next`, and returns whether there is a function to forward
 * to. */
bool hook_resolve(struct hook *hook);

static inline bool hook_stands_for(const struct hook *hook, const void *function)
{
    return function && (function == hook->drivers || function == hook->next);
}

/* Runs the hook on the arguments in `call`, and fills in that struct's other fields. Keeps errno as
 * it was. */
CUresult hook_run(struct hook *hook, struct hooked_call *call);

/* `hooks` has one entry for each row of hooks/rows.h, and then one with no name. */
extern struct hook hooks[];

#endif

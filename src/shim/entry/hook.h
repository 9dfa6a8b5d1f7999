/* The way from an exported symbol to its handler, or straight to what lies behind it. */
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
    void *_Atomic next; /* The driver's, unless another preload stands in between. */
};

/* Finds what lies behind the hook, and returns whether there is anything. */
bool hook_resolve(struct hook *hook);

static inline bool hook_stands_for(const struct hook *hook, const void *function)
{
    return function && (function == hook->drivers || function == hook->next);
}

/* `call` has its arguments. Keeps errno as it was. */
CUresult hook_run(struct hook *hook, struct hooked_call *call);

/* It ends with one that has no name. */
extern struct hook hooks[];

#endif

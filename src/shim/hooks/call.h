/* A call of a driver function, as a hook's handler gets it. */
#ifndef CUSCRIBE_CALL_H
#define CUSCRIBE_CALL_H

#include "shim/cuda/driver.h"
#include "shim/progress/core_abort.h"

/* Every parameter of the hooked calls is an integer or a pointer, and so travels as one word. The
 * exception sets MOST_ARGUMENTS: on x86-64, cuIpcOpenMemHandle's handle takes 8 words of stack. */
enum { MOST_ARGUMENTS = 14 };

typedef CUresult driver_function(void *, void *, void *, void *, void *, void *, void *, void *,
                                 void *, void *, void *, void *, void *, void *);

struct hooked_call {
    driver_function *next; /* The driver's function, or another preload's. */
    bool per_thread;       /* Whether stream 0 is the thread's own. */
    unsigned flags;        /* The ROW_ flags of the call's row in rows.h. */
    void *args[MOST_ARGUMENTS];
};

/* A handler does its work around call_forward(), and returns what the application is to get. */
typedef CUresult handler(const struct hooked_call *call);

/* Calls what lies behind the hook with all MOST_ARGUMENTS words. A function ignores the words past
 * its own parameters. */
static inline CUresult call_forward(const struct hooked_call *call)
{
    void *const *a = call->args;
    CUresult result = call->next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                                 a[11], a[12], a[13]);
    core_abort_if_faulted(result);
    return result;
}

/* Reads a 32-bit argument, whose word may hold anything in its upper half. */
static inline unsigned call_int(const struct hooked_call *call, size_t index)
{
    return (unsigned)(uintptr_t)call->args[index];
}

static inline uint64_t call_size(const struct hooked_call *call, size_t index)
{
    return (uintptr_t)call->args[index];
}

#endif

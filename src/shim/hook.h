/* Defines a hook in one place: its export, its row for the other doors, and its guard. */
#ifndef CUSCRIBE_HOOK_H
#define CUSCRIBE_HOOK_H

#include <errno.h>
#include <stdbool.h>

#include "doors.h"
#include "driver.h"
#include "session.h"
#include "sync.h"

#define EXPORT __attribute__((visibility("default")))

struct hook {
    const char *name;
    any_function ours;
    void *_Atomic drivers;
    void *_Atomic next; /* The driver's, unless another preload stands in between. */
};

struct visit {
    int saved_errno;
    bool is_passive; /* Called from within another hook, or with nothing to record to. */
};

/* Finds what lies behind the hook, and returns whether there is anything. */
bool hook_resolve(struct hook *hook);

static inline bool hook_stands_for(const struct hook *hook, const void *function)
{
    return function && (function == hook->drivers || function == hook->next);
}

extern _Thread_local bool hook_is_inside __attribute__((tls_model("initial-exec")));

void *hook_enter_slowly(struct hook *hook, struct visit *visit);

/* Returns the function to pass the call on to, or NULL if the driver lacks it. */
static inline void *hook_enter(struct hook *hook, struct visit *visit)
{
    *visit = (struct visit){errno, false};
    void *next = hook->next;
    if (!next || hook_is_inside || !session_channel())
        return hook_enter_slowly(hook, visit);
    hook_is_inside = true;
    return next;
}

static inline CUresult hook_leave(const struct hook *hook, const struct visit *visit,
                                  CUresult result)
{
    if (result != CUDA_SUCCESS)
        sync_note_error(result, hook->name);
    hook_is_inside = false;
    errno = visit->saved_errno;
    return result;
}

/*
 * Defines `symbol` to run the statement `before`, pass the call on, and run the statement `after`.
 * Both may use `per_thread`, which tells whether stream 0 is the thread's own, and `real`, the
 * function behind the hook. `result` is what the hook returns; if `before` sets it, that stands in
 * for the call.
 */
// NOLINTBEGIN(bugprone-macro-parentheses): parameter and argument lists bring their own.
#define HOOK_VARIANT(symbol, is_per_thread, parameters, arguments, before, after)                \
    EXPORT CUresult symbol parameters;                                                           \
    static struct hook hook_##symbol = {#symbol, (any_function)symbol, NULL, NULL};              \
    static struct hook *row_##symbol __attribute__((used, section("cuscribe_hooks"))) =          \
        &hook_##symbol;                                                                          \
    HOOK_PLACEMENT CUresult symbol parameters                                                    \
    {                                                                                            \
        struct visit visit;                                                                      \
        CUresult(*real) parameters = (CUresult(*) parameters)hook_enter(&hook_##symbol, &visit); \
        if (!real || visit.is_passive)                                                           \
            return real ? real arguments : CUDA_ERROR_NOT_FOUND;                                 \
        __attribute__((unused)) const bool per_thread = is_per_thread;                           \
        CUresult result = NOT_CALLED;                                                            \
        before;                                                                                  \
        if (result == NOT_CALLED)                                                                \
            result = real arguments;                                                             \
        after;                                                                                   \
        return hook_leave(&hook_##symbol, &visit, result);                                       \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* A file may redefine this as an attribute for its hooks. */
#define HOOK_PLACEMENT

enum { NOT_CALLED = -1 };

#define NOTHING (void)0

#define ON_SUCCESS(statement)   \
    if (result == CUDA_SUCCESS) \
    statement

#define HOOK(symbol, ...) HOOK_VARIANT(symbol, false, __VA_ARGS__)

/* A call whose first version, still in use, has the same parameters as its second. */
#define HOOK_BOTH_VERSIONS(symbol, ...) \
    HOOK(symbol, __VA_ARGS__)           \
    HOOK(symbol##_v2, __VA_ARGS__)

/* A call and its twin for programs built with a default stream per thread. */
#define HOOK_WITH_TWIN(symbol, suffix, ...)  \
    HOOK_VARIANT(symbol, false, __VA_ARGS__) \
    HOOK_VARIANT(symbol##suffix, true, __VA_ARGS__)

#endif

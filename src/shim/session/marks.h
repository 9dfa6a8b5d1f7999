/* A mark is a number that the Python package puts on launches, to find them in the log. */
#ifndef CUSCRIBE_SHIM_SESSION_MARKS_H
#define CUSCRIBE_SHIM_SESSION_MARKS_H

#include <stddef.h>
#include <stdint.h>

enum { CONTAINER_TYPES = 4 };

typedef int python_visit(const void *object, void *argument);
typedef int python_traverse(const void *object, python_visit *visit, void *argument);

/* Where to find a mark among a thread's context variables. _marks.py measures these. */
struct python_layout {
    const void *(*thread_state)(void); /* PyGILState_GetThisThreadState */
    size_t context_offset;             /* In a thread state. */
    size_t type_offset;                /* In any object. */
    const void *mark_type;
    size_t mark_offset;
    /* The type of a Context, then those of the tree that holds its variables. */
    const void *container_types[CONTAINER_TYPES];
    python_traverse *traversals[CONTAINER_TYPES];
};

/* Sets the process's mark. With a `layout`, which must be the same in each call, a mark among the
 * launching thread's context variables outranks `of_process`. */
void marks_set(uint32_t of_process, const struct python_layout *layout);

/* `marking` has the process's mark in its low 32 bits, and MARKS_BY_CONTEXT if marks_set() was
 * given a layout. They share a word so that no launch pairs a new mark with an old rule. */
#define MARKS_BY_CONTEXT (UINT64_C(1) << 32)
extern _Atomic uint64_t marking;

/* The mark in this thread's Python context variables, or else `otherwise`. */
uint32_t mark_of_context(uint32_t otherwise);

/* The mark for a launch that this thread makes now; 0 for none. */
static inline uint32_t current_mark(void)
{
    uint64_t word = marking;
    return word & MARKS_BY_CONTEXT ? mark_of_context((uint32_t)word) : (uint32_t)word;
}

#endif

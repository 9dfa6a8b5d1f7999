/*
 * Python switches asyncio tasks on one thread and tells nobody, so each launch looks its mark up in
 * the current context variables. The look-up must not take the GIL, for which a framework may wait
 * with a lock held. It needs none: only this thread can change its current Context, and the tree of
 * variables under a Context is immutable.
 */
#include "marks.h"

#include "shim/hot.h"

HOT_DATA _Atomic uint64_t marking;
static struct python_layout python;

void marks_set(uint32_t of_process, const struct python_layout *layout)
{
    if (layout && !python.thread_state)
        python = *layout;
    marking = of_process | (layout ? MARKS_BY_CONTEXT : 0);
}

static const void *pointer_at(const void *base, size_t offset)
{
    return *(const void *const *)((const char *)base + offset);
}

/* find_mark() enters no nested Context (container_types[0]): a Context also refers to the one that
 * was current before. */
static int find_mark(const void *object, void *mark)
{
    const void *type = pointer_at(object, python.type_offset);
    if (type == python.mark_type) {
        *(uint32_t *)mark = *(const _Atomic uint32_t *)((const char *)object + python.mark_offset);
        return 1;
    }
    for (size_t i = 1; i < CONTAINER_TYPES; i++)
        if (type == python.container_types[i])
            return python.traversals[i](object, find_mark, mark);
    return 0;
}

uint32_t mark_of_context(uint32_t otherwise)
{
    const void *thread = python.thread_state();
    const void *context = thread ? pointer_at(thread, python.context_offset) : NULL;
    uint32_t mark = 0;
    if (context)
        python.traversals[0](context, find_mark, &mark);
    return mark ? mark : otherwise;
}

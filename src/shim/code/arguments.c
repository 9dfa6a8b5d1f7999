#include "arguments.h"

#include <sys/uio.h>
#include <unistd.h>

#include "shim/hot.h"

/* The keys in `extra`, each followed by its value. */
enum { EXTRA_END, EXTRA_BUFFER, EXTRA_BUFFER_SIZE, MOST_EXTRA_WORDS = 16 };

static inline bool fetch(void *to, const void *from, size_t size, bool is_accepted)
{
    if (!from)
        return false;
    if (!is_accepted)
        return process_vm_readv(getpid(), &(struct iovec){to, size}, 1,
                                &(struct iovec){(void *)from, size}, 1, 0) == (ssize_t)size;
    /* A constant size makes the copy one instruction, where a call would leave the hot code. */
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, size);
    return true;
}

/* The buffer that `extra` names. Empty if the list is malformed, or has a key that we do not know.
 */
NOT_HOT static struct span buffer_in(void *const *extra, bool is_accepted)
{
    struct span buffer = {0};
    for (size_t at = 0; extra && at < MOST_EXTRA_WORDS; at += 2) {
        uintptr_t key;
        const void *value;
        if (!fetch(&key, &extra[at], sizeof key, is_accepted) || key > EXTRA_BUFFER_SIZE)
            break;
        if (key == EXTRA_END)
            return buffer.data ? buffer : (struct span){0};
        if (!fetch(&value, &extra[at + 1], sizeof value, is_accepted))
            break;
        if (key == EXTRA_BUFFER)
            buffer.data = value;
        else if (!fetch(&buffer.size, value, sizeof buffer.size, is_accepted))
            break;
    }
    return (struct span){0};
}

static inline bool copy_each(char *words, const struct parameter_layout *layout,
                             struct argument_source source, bool is_accepted)
{
    struct span buffer = {0};
    if (!source.pointers && layout->kept_count)
        buffer = buffer_in(source.extra, is_accepted);
    for (size_t i = 0, used = 0; i < layout->kept_count; i++) {
        struct parameter parameter = layout->parameters[i];
        size_t size = argument_bytes_kept(parameter.size, used);
        const void *value = NULL;
        if (source.pointers && !fetch(&value, &source.pointers[i], sizeof value, is_accepted))
            return false;
        if (buffer.data && parameter.offset + size <= buffer.size)
            value = buffer.data + parameter.offset;
        memset(words + used + whole_words(size) - sizeof(uint64_t), 0, sizeof(uint64_t));
        if (!fetch(words + used, value, size, is_accepted))
            return false;
        used += whole_words(size);
    }
    return true;
}

static inline void add(struct fact_builder *facts, const struct parameter_layout *layout,
                       struct argument_source source, uint64_t begun, bool is_accepted)
{
    if (!layout || !layout->id)
        return;
    size_t size_before = facts->size;
    const size_t head = sizeof(struct argument_block);
    char *block = fact_reserve(facts, FACT_ARGUMENTS, head + layout->kept_bytes);
    if (block && copy_each(block + head, layout, source, is_accepted))
        memcpy(block, &(struct argument_block){layout->id, (uint32_t)begun}, head);
    else
        facts->size = size_before;
}

HOT_CODE void arguments_add_accepted(struct fact_builder *facts,
                                     const struct parameter_layout *layout,
                                     struct argument_source source, uint64_t begun)
{
    add(facts, layout, source, begun, true);
}

void arguments_add_unchecked(struct fact_builder *facts, const struct parameter_layout *layout,
                             struct argument_source source, uint64_t begun)
{
    add(facts, layout, source, begun, false);
}

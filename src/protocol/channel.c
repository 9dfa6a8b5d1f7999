#include "channel.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The loads pair with the release stores of pipe_consume() and pipe_publish(). */
size_t pipe_used(const struct pipe *pipe)
{
    uint64_t read = atomic_load_explicit(&pipe->read, memory_order_acquire);
    uint64_t used = atomic_load_explicit(&pipe->written, memory_order_acquire) - read;
    return used < PIPE_SIZE ? used : PIPE_SIZE;
}

void pipe_put(struct pipe *pipe, const struct iovec *parts, size_t count)
{
    uint64_t start = atomic_load_explicit(&pipe->written, memory_order_relaxed);
    uint64_t written = start;
    for (size_t i = 0; i < count; written += parts[i++].iov_len) {
        size_t at = written % PIPE_SIZE;
        size_t size = parts[i].iov_len;
        size_t first = size < PIPE_SIZE - at ? size : PIPE_SIZE - at;
        if (first)
            memcpy(pipe->bytes + at, parts[i].iov_base, first);
        if (size > first)
            memcpy(pipe->bytes, (const char *)parts[i].iov_base + first, size - first);
    }
    pipe_publish(pipe, written - start);
}

const char *pipe_front(const struct pipe *pipe, size_t *size)
{
    size_t at = atomic_load_explicit(&pipe->read, memory_order_relaxed) % PIPE_SIZE;
    size_t used = pipe_used(pipe);
    *size = used < PIPE_SIZE - at ? used : PIPE_SIZE - at;
    return pipe->bytes + at;
}

/* The release store orders our reads of the bytes before the writer sees, in pipe_used(), that it
 * may overwrite them. */
void pipe_consume(struct pipe *pipe, size_t size)
{
    atomic_store_explicit(&pipe->read,
                          atomic_load_explicit(&pipe->read, memory_order_relaxed) + size,
                          memory_order_release);
}

void pipe_take(struct pipe *pipe, void *bytes, size_t size)
{
    size_t at = atomic_load_explicit(&pipe->read, memory_order_relaxed) % PIPE_SIZE;
    size_t first = size < PIPE_SIZE - at ? size : PIPE_SIZE - at;
    memcpy(bytes, pipe->bytes + at, first);
    memcpy((char *)bytes + first, pipe->bytes, size - first);
    pipe_consume(pipe, size);
}

void bell_ring(struct bell *bell)
{
    bell->rings++;
    if (bell->sleepers)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_wait(struct bell *bell, uint32_t rings, uint64_t nanoseconds)
{
    struct timespec span = clock_span(nanoseconds);
    bell->sleepers++;
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT, rings, &span, NULL, 0);
    bell->sleepers--;
}

void *shared_attach(int id, size_t size)
{
    void *memory = shmat(id, NULL, 0);
    if ((intptr_t)memory == -1)
        return NULL;
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

void *shared_create(size_t size, int *id)
{
    *id = shmget(IPC_PRIVATE, size, IPC_CREAT | 0600);
    if (*id < 0)
        return NULL;
    void *memory = shared_attach(*id, size);
    int error = errno;
    shmctl(*id, IPC_RMID,
           NULL); /* Removed at the last detach; until then Linux lets others attach. */
    errno = error;
    return memory;
}

void shared_prefault(void *memory, size_t size)
{
    const int populate_write = 23; /* MADV_POPULATE_WRITE, which older headers and kernels lack. */
    size_t misalignment = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - misalignment, size + misalignment, populate_write);
}

void shared_detach(void *memory)
{
    if (memory)
        shmdt(memory);
}

bool shared_is_deserted(int id)
{
    struct shmid_ds status;
    return shmctl(id, IPC_STAT, &status) == 0 && status.shm_nattch < 2;
}

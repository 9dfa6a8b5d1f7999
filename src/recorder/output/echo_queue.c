#include "echo_queue.h"

#include "protocol/warning.h"

enum { MOST_BACKLOG = 256 << 20 };

void echo_queue_wake(const struct echo_queue *queue)
{
    if (pipe_used(&queue->channel->echo))
        bell_ring(&queue->channel->echo_bell);
}

/* Puts as much of `bytes` as fits into the pipe, and returns that size. */
static size_t hand_over(const struct echo_queue *queue, const char *bytes, size_t size)
{
    struct pipe *pipe = &queue->channel->echo;
    size_t room = PIPE_SIZE - pipe_used(pipe);
    if (size > room) {
        /* Ending on a whole line keeps the host's own lines from landing in the middle of one. */
        const char *newline = memrchr(bytes, '\n', room);
        size = newline ? (size_t)(newline + 1 - bytes) : room == PIPE_SIZE ? room : 0;
    }
    pipe_put(pipe, &(struct iovec){(void *)bytes, size}, 1);
    if (pipe_used(pipe) >= ECHO_BURST)
        echo_queue_wake(queue);
    return size;
}

bool echo_queue_refill(struct echo_queue *queue)
{
    struct buffer *backlog = &queue->backlog;
    if (!backlog->data)
        return false;
    queue->handed_over +=
        hand_over(queue, backlog->data + queue->handed_over, backlog->size - queue->handed_over);
    if (queue->handed_over > backlog->size / 2) {
        backlog->size -= queue->handed_over;
        memmove(backlog->data, backlog->data + queue->handed_over, backlog->size);
        queue->handed_over = 0;
    }
    if (!backlog->size)
        buffer_free(backlog);
    return backlog->size;
}

void echo_queue_put(struct echo_queue *queue, const char *bytes, size_t size)
{
    if (!size || queue->is_closed)
        return;
    size_t taken = echo_queue_refill(queue) ? 0 : hand_over(queue, bytes, size);
    if (taken < size && buffer_reserve(&queue->backlog, size - taken)) {
        buffer_append(&queue->backlog, bytes + taken, size - taken);
        taken = size;
    }
    queue->dropped += size - taken;
    queue->channel->echo_owed += taken;
}

bool echo_queue_is_congested(const struct echo_queue *queue)
{
    return queue->backlog.size - queue->handed_over > MOST_BACKLOG;
}

void echo_queue_close(struct echo_queue *queue)
{
    buffer_free(&queue->backlog);
    queue->handed_over = 0;
    queue->is_closed = true;
}

uint64_t echo_queue_missed(struct echo_queue *queue)
{
    uint64_t discarded = queue->channel->discarded_echo;
    if ((discarded || queue->dropped) && !queue->has_warned) {
        queue->has_warned = true;
        bool is_stderr = queue->channel->options.echo_to == ECHO_TO_STDERR;
        if (discarded)
            warning("%s is closed or full, so echo is left out; the log still gets every line",
                    is_stderr ? "stderr" : "stdout");
        else
            warning("memory ran out, so some echo is left out");
    }
    return queue->dropped + discarded;
}

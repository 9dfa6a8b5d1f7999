#include "readers.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/thread.h"
#include "log/live.h"
#include "log/write/file.h"

enum { RETRY_MILLISECONDS = 50 };

static void *take_calls(void *argument)
{
    struct readers *readers = argument;
    for (;;) {
        int caller = accept4(readers->listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller < 0) {
            /* A lack of descriptors or memory passes, and the reader waits in the backlog. */
            poll(NULL, 0, RETRY_MILLISECONDS);
            continue;
        }
        readers->has_caller = true;
        bell_ring(&readers->channel->recorder_bell);
        TEMP_FAILURE_RETRY(sem_wait(&readers->answer));
        close(caller);
    }
    return NULL;
}

void readers_start(struct readers *readers, struct pipeline *pipeline)
{
    readers->channel = pipeline->channel;
    readers->listener = log_listen_for_readers(log_file_describe(pipeline->output.file).key);
    if (readers->listener < 0)
        return;
    sem_init(&readers->answer, 0, 0);
    if (!thread_start_small(NULL, take_calls, readers))
        close(readers->listener);
}

bool readers_take_call(struct readers *readers)
{
    return readers->has_caller && atomic_exchange(&readers->has_caller, false);
}

void readers_queue(struct barriers *barriers)
{
    barriers_add(barriers, (struct barrier){.type = EVENT_SYNC, .is_for_reader = true});
}

void readers_answer(struct readers *readers, struct barriers *barriers)
{
    if (!barriers->owes_reader)
        return;
    barriers->owes_reader = false;
    output_render(&barriers->pipeline->output);
    output_write(&barriers->pipeline->output);
    sem_post(&readers->answer);
}

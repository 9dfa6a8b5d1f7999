#include "thread.h"

#include <signal.h>

enum { STACK_SIZE = 256 << 10 };

static bool start(pthread_t *thread, void *(*body)(void *), void *argument, bool is_small)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    if (is_small)
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (!thread)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread ? thread : &(pthread_t){0}, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !error;
}

bool thread_start_small(pthread_t *thread, void *(*body)(void *), void *argument)
{
    return start(thread, body, argument, true);
}

bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    return start(thread, body, argument, false);
}

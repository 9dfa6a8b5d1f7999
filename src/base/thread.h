#ifndef CUSCRIBE_THREAD_H
#define CUSCRIBE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* With a small stack, as the usual one takes megabytes of address space, and deaf to signals. If
 * `thread` is NULL, it is never joined. False if no thread could be had. */
bool thread_start_small(pthread_t *thread, void *(*body)(void *), void *argument);

/* The same with a stack of the usual size, for a thread that calls into other people's code. */
bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

#endif

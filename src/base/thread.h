/* Starts threads with all signals blocked, so that no signal for the process is handled there. */
#ifndef CUSCRIBE_THREAD_H
#define CUSCRIBE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with a 256 KiB stack, as the usual one takes megabytes of address space. If
 * `thread` is NULL, the thread is detached. False if it could not be started. */
bool thread_start_small(pthread_t *thread, void *(*body)(void *), void *argument);

/* As thread_start_small() with a stack of the usual size, for a thread that calls into the driver
 * or another library whose need of stack we do not know. */
bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

#endif

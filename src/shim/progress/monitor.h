/* A thread of ours that asks the driver what the application may never ask: whether a context has
 * faulted, and whether launches have ended. */
#ifndef CUSCRIBE_SHIM_PROGRESS_MONITOR_H
#define CUSCRIBE_SHIM_PROGRESS_MONITOR_H

/* Once the session has begun. */
void monitor_start(void);

/* At exit, before the driver shuts down: waits, for a bounded time, until it is out of the driver.
 */
void monitor_stop(void);

#endif

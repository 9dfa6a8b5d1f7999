/* The monitor is a thread of ours that asks the driver what the application may never ask: whether
 * a context has faulted, and whether launches have ended. It only queries events. Creating or
 * destroying one would block while another thread's load or free waits for a hung kernel. */
#ifndef CUSCRIBE_SHIM_PROGRESS_MONITOR_H
#define CUSCRIBE_SHIM_PROGRESS_MONITOR_H

/* Call monitor_start() after session_begin(). */
void monitor_start(void);

/* Call at exit, before the driver shuts down. Waits, for a bounded time, until the monitor has left
 * the driver. */
void monitor_stop(void);

#endif

/* Starts the recorder, and ends the log with the process. */
#ifndef CUSCRIBE_SHIM_ENTRY_LIFECYCLE_H
#define CUSCRIBE_SHIM_ENTRY_LIFECYCLE_H

#include <stdbool.h>

/* Starts the recorder and opens the session, once. Does nothing before the application's cuInit. */
void lifecycle_start(void);

/* The driver can crash if it shuts down while another thread compiles or loads code, and our set-up
 * keeps a thread there far longer than stock CUDA does. So exit waits for the calls between these
 * two, for a bounded time. A thread that comes later is held until the driver has shut down, and
 * gets false: it then only forwards its call. */
bool lifecycle_begin_setup(void);
void lifecycle_end_setup(void);

#endif

/* Starts the recorder, and ends the log with the process. */
#ifndef CUSCRIBE_SHIM_ENTRY_LIFECYCLE_H
#define CUSCRIBE_SHIM_ENTRY_LIFECYCLE_H

/* Starts the recorder and opens the session, once. Does nothing before the application's cuInit. */
void lifecycle_start(void);

#endif

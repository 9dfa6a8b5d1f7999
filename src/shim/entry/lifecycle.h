/* Starts the recorder, and ends the log with the process. */
#ifndef CUSCRIBE_SHIM_ENTRY_LIFECYCLE_H
#define CUSCRIBE_SHIM_ENTRY_LIFECYCLE_H

/* Opens the session, unless CUDA is not initialised yet or that has been tried. */
void lifecycle_start(void);

#endif

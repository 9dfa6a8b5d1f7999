/* Collects the reports of the recorders that the application's processes start. */
#ifndef CUSCRIBE_RUN_RECORDERS_H
#define CUSCRIBE_RUN_RECORDERS_H

#include <stdbool.h>

#include "protocol/run_socket.h"

struct recorders;

/* Starts listening, and puts the address in the environment. NULL on failure, with errno. */
struct recorders *recorders_new(void);

/* Takes in messages until one has come, `wake` is readable or the time is up (-1 for never). */
void recorders_serve(struct recorders *recorders, int wake, int milliseconds);

/* Whether any is still completing the log of a process that has ended. */
bool recorders_are_finishing(const struct recorders *recorders);

/* Stops listening and frees them. A recorder that goes on will print a closing line of its own. */
void recorders_close(struct recorders *recorders, struct run_totals *totals);

#endif

/* Collects the reports of the recorders that the application's processes start. */
#ifndef CUSCRIBE_RUN_RECORDERS_H
#define CUSCRIBE_RUN_RECORDERS_H

#include <stdbool.h>

#include "own_log.h"
#include "protocol/run_socket.h"
#include "verdict.h"

struct recorders;

/* Starts listening, and puts the address in the environment. NULL on failure, with errno. */
struct recorders *recorders_new(void);

/* Waits until a recorder connects or sends, `wake` is readable, or `milliseconds` have passed (-1
 * for no limit). Then handles the messages that have come. */
void recorders_serve(struct recorders *recorders, int wake, int milliseconds);

/* Whether a recorder is still completing the log of a process that has ended. */
bool recorders_are_finishing(const struct recorders *recorders);

/* Stops listening, sets the three results, and frees `recorders`. A recorder that is still
 * running will print a closing line of its own. */
void recorders_close(struct recorders *recorders, struct run_totals *totals,
                     struct failed_logs *failed, unlogged_list *unlogged);

#endif

/* The notes that say who made a launch. Without --blame there are none. */
#ifndef CUSCRIBE_CALLER_NOTES_H
#define CUSCRIBE_CALLER_NOTES_H

#include "output.h"
#include "recorder/ledger/ledger.h"

/* Takes a frame from the shim, and frees old ones that no launch or graph in the ledger needs. */
void add_caller_frame(struct output *output, const struct ledger *ledger,
                      const struct event_frame *event, struct span names);

void note_caller(struct output *output, const struct launch *launch);

/* For the nodes of a replay, or of a large one for the first few hundred. */
void note_node_callers(struct output *output, struct submission *submission);

#endif

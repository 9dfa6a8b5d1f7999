/* Notes the launches that are not known to have ended, when something has gone wrong. */
#ifndef CUSCRIBE_IN_FLIGHT_H
#define CUSCRIBE_IN_FLIGHT_H

#include "output.h"

/* Notes the suspects of each of a context's streams, and how many launches are left out. The ledger
 * should have passed its checkpoints just before. */
void note_suspects(struct output *output, const struct ledger *ledger,
                   const struct context *context, const char *why);

/* The same for the stalled streams of all contexts. `knows_ends` tells that every launch has an end
 * event, so that one which has started and is still listed is running. */
void note_holdups(struct output *output, const struct ledger *ledger, bool knows_ends);

/* For a process or a context that ends by choice, where only launches that can print matter. */
void note_unfinished_printers(struct output *output, const struct ledger *ledger,
                              const struct context *context);

#endif

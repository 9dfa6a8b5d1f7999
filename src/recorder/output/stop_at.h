/* --stop-at: looks for the first line that matches. The main thread renders each line for this as
 * it leaves the ring, since a worker's answer would come after later launches had been let
 * through. */
#ifndef CUSCRIBE_STOP_AT_H
#define CUSCRIBE_STOP_AT_H

#include "base/pattern.h"
#include "output.h"

/* A zeroed struct looks for nothing. */
struct stop_at {
    bool is_watching;
    struct pattern pattern;
    struct ledger *ledger;
    struct output *output;
    struct renderer renderer;
};

/* `regex` must outlive `stop`, and is empty without --stop-at. False if memory ran out. */
bool stop_at_open(struct stop_at *stop, const char *regex, struct ledger *ledger,
                  struct output *output);

/* `text` has no newline. `launch` is NULL if it is unknown. */
void stop_at_watch_line(struct stop_at *stop, struct launch *launch, struct span text);

/* As stop_at_watch_line(), for each line of calls that need no joining. */
void stop_at_watch_calls(struct stop_at *stop, struct launch *launch, const struct calls *calls,
                         const uint64_t *payload);

#endif

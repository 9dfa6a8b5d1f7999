/* The launches that a log lists as in flight: at its first error, or else in its latest list. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_FLIGHT_H
#define CUSCRIBE_QUERY_POSTMORTEM_FLIGHT_H

#include "suspects.h"

enum flight_cause { FLIGHT_NONE, FLIGHT_WAITING, FLIGHT_EXIT, FLIGHT_DIED, FLIGHT_ERROR };

/* A zeroed struct has seen no list. */
struct flight {
    enum flight_cause cause;
    struct suspects launches;
    uint64_t microseconds; /* Of the list's first note. */
    uint64_t queued;       /* Left out, and proven not to have started. */
    uint64_t unlisted;     /* Left out, though they may have run. */

    /* Working state. */
    uint64_t promised;
    bool is_open, is_counted;
};

/* Takes every note of a log, in order. */
void flight_add(struct query *query, struct flight *flight, const struct log_record *note);

/* The same, for the list of a wait that has not ended, whatever other lists follow it. */
void flight_add_wait(struct query *query, struct flight *flight, const struct log_record *note);

/* Whether no launch but those listed can have been running. The first logs of format 1 listed the
 * newest launches and did not count the rest, so of them this never holds. */
bool flight_is_exhaustive(const struct flight *flight);

#endif

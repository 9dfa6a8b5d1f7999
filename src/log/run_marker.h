/*
 * The trace of a run that has left no log, so that the run before does not pass for the latest. It
 * is an empty file in the log folder, .run-START-ID, which takes no room on a full disk.
 */
#ifndef CUSCRIBE_LOG_RUN_MARKER_H
#define CUSCRIBE_LOG_RUN_MARKER_H

#include <stdbool.h>
#include <stdint.h>

struct run_marker {
    uint64_t start; /* Microseconds since 1970, or 0 for no marker. */
    uint64_t run;   /* The id that the run's logs would have. */
};

/* Marks a run that starts now. A folder that does not exist has no earlier run, and gets none. */
struct run_marker run_marker_create(const char *folder, uint64_t run);

/* Removes the markers of the runs that started before this time. */
void run_markers_remove(const char *folder, uint64_t before);

struct run_marker run_marker_latest(const char *folder);

#endif

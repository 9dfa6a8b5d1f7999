/*
 * A stamp is what a run leaves in the log folder if it leaves no log, so that readers do not take
 * the run before for the latest. It is an empty file, .run-START-ID, which takes no room on a full
 * disk.
 */
#ifndef CUSCRIBE_LOG_RUN_STAMP_H
#define CUSCRIBE_LOG_RUN_STAMP_H

#include <stdbool.h>
#include <stdint.h>

struct run_stamp {
    uint64_t start; /* Microseconds since 1970, or 0 for no stamp. */
    uint64_t run;   /* The id that the run's logs would have. */
};

/* Stamps a run that starts now. A folder that does not exist has no earlier run, and gets
 * no stamp. */
struct run_stamp run_stamp_create(const char *folder, uint64_t run);

/* Removes the stamps of the runs that started before `before`, in microseconds since 1970. */
void run_stamps_remove(const char *folder, uint64_t before);

struct run_stamp run_stamp_latest(const char *folder);

#endif

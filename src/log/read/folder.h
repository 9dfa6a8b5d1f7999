/* Picks the logs that a folder stands for. */
#ifndef CUSCRIBE_LOG_FOLDER_H
#define CUSCRIBE_LOG_FOLDER_H

#include "source.h"

struct folder {
    const char *path;
    char *run;             /* Only the logs of this run, if set. */
    unsigned nth_run;      /* Sets `run`, once there are logs. */
    bool lacks_latest_run; /* All the logs are older than a run that has left none. */
    struct table seen;     /* The names dealt with. */
};

/* Adds the logs that have appeared since the last call. False after any trouble. With `patient`,
 * a folder or log that has no content yet is no trouble. */
bool folder_open_new(struct folder *folder, struct source_list *sources, bool patient);

/* Whether a file of this name counts as a log in a folder. */
bool log_is_log_name(const char *name);

void folder_free(struct folder *folder);

#endif

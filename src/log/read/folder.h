/* Picks the logs that a folder stands for. */
#ifndef CUSCRIBE_LOG_FOLDER_H
#define CUSCRIBE_LOG_FOLDER_H

#include "base/table.h"
#include "cursor.h"

struct folder {
    const char *path;
    char *run;             /* Only the logs of this run, if set. */
    unsigned nth_run;      /* Unless 0, `run` is set to the nth newest run once there are logs. */
    bool lacks_latest_run; /* All the logs are older than a run that has left none. */
    struct table seen;     /* The hashes of the paths that earlier calls have handled. */
};

/* Adds the logs that have appeared since the last call. False after any trouble. With
 * `is_following`, a missing folder or an empty log is no trouble, since it may yet be filled. */
bool folder_open_new(struct folder *folder, struct cursor_list *cursors, bool is_following);

/* Whether a file of this name counts as a log in a folder. */
bool log_is_log_name(const char *name);

void folder_free(struct folder *folder);

#endif

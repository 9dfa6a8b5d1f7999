/* The environment variables of the calling process, or those that another process started with. */
#ifndef CUSCRIBE_ENVIRONMENT_VARIABLES_H
#define CUSCRIBE_ENVIRONMENT_VARIABLES_H

#include <sys/types.h>

#include "base/buffer.h"

/* A zeroed struct gives the caller's variables as they are now. */
struct variables {
    pid_t pid;
    struct buffer entries;
};

/* Changes to the variables that `pid` started with, or for 0 to the caller's present ones. A
 * process whose environment cannot be read, such as a daemon of root's, seems to have none. */
void variables_read(struct variables *variables, pid_t pid);
void variables_free(struct variables *variables);

/* NULL if the variable is not set. */
const char *variables_text(const struct variables *variables, const char *name);

/* The variable's value if that is a number from 0 up, or else -1. */
int variables_number(const struct variables *variables, const char *name);

/* Whether `name` is set in `later`, and to a value that it does not have in `earlier`. */
bool variables_changed(const struct variables *earlier, const struct variables *later,
                       const char *name);

#endif

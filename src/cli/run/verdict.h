/* Tells what went wrong on the GPU, above `run`'s closing line. */
#ifndef CUSCRIBE_CLI_RUN_VERDICT_H
#define CUSCRIBE_CLI_RUN_VERDICT_H

#include "base/vector.h"
#include "child.h"
#include "verdict/verdict.h"

/* The logs of the processes that met a fault, a failed assert or a hang. A zeroed struct has
 * none. */
struct failed_logs {
    VECTOR(char *) paths;
};

void failed_logs_add(struct failed_logs *failed, const struct process_counts *report);
void failed_logs_free(struct failed_logs *failed);

/* Prints on stderr what `last --brief` would, if `failed` has a log. `arguments` are `run`'s, and
 * `application` has ended. It gives up after VERDICT_TIMEOUT or an interrupt, since the user can
 * still run `last`. */
void verdict_tell(const struct failed_logs *failed, char *const *arguments,
                  struct child *application);

#endif

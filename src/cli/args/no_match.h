/* Says why no line passed a verb's filters. */
#ifndef CUSCRIBE_CLI_ARGS_NO_MATCH_H
#define CUSCRIBE_CLI_ARGS_NO_MATCH_H

#include "query/query.h"

/* Warns on stderr, or returns false if no filter is set. `kernel_flag` is the value of --kernel, or
 * NULL. With `may_reread` it searches the logs for a kernel or a launch to suggest. */
bool no_match_explain(struct log_reader *logs, const struct filter *filter, const char *kernel_flag,
                      bool may_reread);

#endif

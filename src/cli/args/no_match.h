/* Says why no line passed a verb's filters. */
#ifndef CUSCRIBE_CLI_ARGS_NO_MATCH_H
#define CUSCRIBE_CLI_ARGS_NO_MATCH_H

#include "reading.h"

/* Warns on stderr, unless no filter is set. It may read the logs again. */
void no_match_explain(const struct reading *reading);

#endif

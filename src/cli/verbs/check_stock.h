/* check --stock: what the same run would have lost or garbled without cuscribe. */
#ifndef CUSCRIBE_CLI_VERBS_CHECK_STOCK_H
#define CUSCRIBE_CLI_VERBS_CHECK_STOCK_H

#include "cli/args/reading.h"

/* Opens, reads and closes the logs. Returns the exit status. */
int check_stock(struct reading *reading, bool all);

#endif

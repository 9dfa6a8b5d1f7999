/* check --stock: what the same run would have lost or garbled without cuscribe. */
#ifndef CUSCRIBE_CHECK_STOCK_H
#define CUSCRIBE_CHECK_STOCK_H

#include "reading.h"

/* Reads to the end and reports. Returns the exit status. */
int check_stock(struct reading *reading, bool all);

#endif

/* Fails one allocation at a time, in programs linked with $(SCARCE_MEMORY_FLAGS). */
#ifndef CUSCRIBE_SCARCE_MEMORY_H
#define CUSCRIBE_SCARCE_MEMORY_H

#include <stdbool.h>

/* Lets so many allocations succeed, and fails the one after them. */
void fail_allocation_after(long count);

/* Calls the failure off, and returns whether it had happened. */
bool allocation_failed(void);

#endif

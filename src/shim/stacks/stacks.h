/* The calling thread's stack, for --blame. */
#ifndef CUSCRIBE_STACKS_H
#define CUSCRIBE_STACKS_H

#include "events.h"

/* Posts the frames that the recorder does not have yet, and returns the innermost one's id. */
uint64_t stack_record(enum frame_tree which);

#endif

/* --blame: tells the recorder who made each launch, and who captured each node of a graph. */
#ifndef CUSCRIBE_BLAME_H
#define CUSCRIBE_BLAME_H

#include "streams.h"

/* For the launch that event number `launch` announced. */
void blame_launch(const struct queue *queue, uint64_t launch);

/* After a launch of that kernel has been captured in the stream. */
void blame_capture(CUstream stream, uint64_t kernel);

/* The stack that captured the node, or 0. */
uint64_t blame_stack_of(CUgraphNode node, uint64_t kernel);

#endif

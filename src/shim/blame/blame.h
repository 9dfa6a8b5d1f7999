/* --blame: finds who made each launch, and who captured each node of a graph. */
#ifndef CUSCRIBE_SHIM_BLAME_BLAME_H
#define CUSCRIBE_SHIM_BLAME_BLAME_H

#include "facts.h"
#include "shim/cuda/driver.h"

/* Adds the calling thread's stack and open NVTX ranges. */
void blame_add_launch_facts(struct fact_builder *facts);

/* Remembers the calling thread's stack for the node that `stream` has just captured. */
void blame_capture(CUstream stream, uint64_t kernel);

/* Adds the facts that blame_capture() remembered for `node`, if any. */
void blame_add_capture_facts(struct fact_builder *facts, CUgraphNode node, uint64_t kernel);

#endif

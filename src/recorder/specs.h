/* Matches the specs of --print-arg and --watch with kernels, for the shim, and keeps what the
 * closing line says of a spec that was of no use. */
#ifndef CUSCRIBE_RECORDER_SPECS_H
#define CUSCRIBE_RECORDER_SPECS_H

#include "pipeline.h"

/* Writes the answer to the channel's `spec_matches`. */
void specs_match(struct pipeline *pipeline, const struct event_match_specs *event);

/* Looks for matching nodes that have no bracket, as in a graph that was built by hand. */
void specs_see_graph(struct pipeline *pipeline, const struct nodes *nodes);

/* Call before the counts are reported. Names the specs that matched no kernel, and the
 * watches that saw no change or ended early. */
void specs_finish(struct pipeline *pipeline);

#endif

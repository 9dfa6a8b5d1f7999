/* Turns a launch's facts (include/facts.h) into notes. No other part of the recorder knows their
 * kinds. */
#ifndef CUSCRIBE_RECORDER_OUTPUT_FACT_NOTES_H
#define CUSCRIBE_RECORDER_OUTPUT_FACT_NOTES_H

#include "output.h"
#include "recorder/ledger/ledger.h"

/* Adds a frame for FACT_STACK to refer to, and frees old frames that no launch or graph in the
 * ledger needs. */
void add_stack_frame(struct output *output, const struct ledger *ledger,
                     const struct event_frame *event, struct span names);

/* For a launch that a verdict names: a suspect, a refused launch, or the author of an assert. */
void note_facts(struct output *output, const struct launch *launch);

/* As note_facts(), for those of a replay's first MOST_NOTED_NODES nodes that have facts.
 * Writes nothing under --max-size, where so many notes could push out those that matter more. */
void note_node_facts(struct output *output, struct submission *submission);

#endif

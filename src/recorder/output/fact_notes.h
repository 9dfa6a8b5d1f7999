/* Turns a launch's host stack and NVTX ranges (include/facts.h) into notes. argument_notes.h does
 * so for its arguments. */
#ifndef CUSCRIBE_RECORDER_OUTPUT_FACT_NOTES_H
#define CUSCRIBE_RECORDER_OUTPUT_FACT_NOTES_H

#include "output.h"
#include "recorder/ledger/ledger.h"

/* Adds a frame for FACT_STACK to refer to, and frees old frames that no launch or graph in the
 * ledger needs. */
void add_stack_frame(struct output *output, const struct ledger *ledger,
                     const struct event_frame *event, struct span names);

/* Who made a launch, under --blame. The strings point into `texts`, or are NULL. */
struct caller_fields {
    uint64_t stack, capture;
    const char *ranges, *capture_ranges;
    char texts[2][MOST_FACT_BYTES];
};

/* The CALLER_KEYS of log_schema.h. */
#define CALLER_FIELDS(caller)                                                               \
    field_nonzero(KEY_FRAME, (caller).stack), field_nonzero(KEY_CAPTURE, (caller).capture), \
        field_text(KEY_RANGES, (caller).ranges),                                            \
        field_text(KEY_CAPTURE_RANGES, (caller).capture_ranges)

/* Fills in `caller` for a `launch` note, and notes the frames that it refers to. Under --max-size
 * it has no stacks, since the notes of their frames may be dropped. */
void describe_caller_of_printer(struct output *output, const struct launch *launch,
                                struct caller_fields *caller);

/* Writes the `caller` and `frame` notes of a suspect, a refused launch, or the author of an assert.
 * Under --max-size it writes whole stacks again, since earlier notes may have been dropped. */
void note_facts(struct output *output, const struct launch *launch);

/* Writes the `caller` and `frame` notes for the enabled nodes that have facts, among a replay's
 * first MOST_NOTED_NODES. Writes nothing under --max-size, where so many notes could push out those
 * that matter more. */
void note_node_facts(struct output *output, struct submission *submission);

#endif

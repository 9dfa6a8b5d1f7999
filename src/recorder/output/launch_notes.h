/* The notes about launches: their start, end and lost calls, and which were in flight when
 * something went wrong. */
#ifndef CUSCRIBE_RECORDER_OUTPUT_LAUNCH_NOTES_H
#define CUSCRIBE_RECORDER_OUTPUT_LAUNCH_NOTES_H

#include "output.h"

/* For a launch involved in a failure or a hang: writes a note that describes it and ends with
 * `fields`, and then the notes of its facts. */
void note_about(struct output *output, const struct launch *launch, enum log_note type,
                const struct note_field *fields);

#define WHOLE_SUBMISSION SIZE_MAX

/* Under --blame, writes `before` notes for the launches just ahead of launch `index` of `subject`,
 * or ahead of the WHOLE_SUBMISSION. */
void note_before(struct output *output, const struct ledger *ledger, struct submission *subject,
                 size_t index);

/* Writes the `launch` note, unless it has been written or `launch` is NULL. */
void note_launch(struct output *output, struct launch *launch);

/* Writes the `end` note of a launch that has a `launch` note. */
void note_end(struct output *output, struct launch *launch);

/* Counts calls that will never arrive, and notes them. `launch` is NULL if it is unknown. */
void note_lost_calls(struct output *output, struct ledger *ledger, struct launch *launch,
                     uint64_t calls, enum loss_reason why);

/* Writes an `inflight` note for the suspects of each of the context's streams, and a `left-out`
 * note for the rest. Call ledger_pass_checkpoints() just before. */
void note_suspects(struct output *output, const struct ledger *ledger,
                   const struct context *context, const char *why);

/* Writes `inflight` and `left-out` notes with why=waiting for the stalled streams of all contexts.
 * Suspects that a later launch's output proves to have ended are skipped. `knows_ends` says that
 * every launch has an end event, so that a listed launch which has started is still running. */
void note_stalled(struct output *output, const struct ledger *ledger, bool knows_ends);

/* Writes `inflight` notes with why=exit, for a process or a context that ends normally. Only
 * launches that can print are listed, since only their output can be missing. */
void note_unfinished_printers(struct output *output, const struct ledger *ledger,
                              const struct context *context);

#endif

/* The notes that describe a launch. */
#ifndef CUSCRIBE_LAUNCH_NOTES_H
#define CUSCRIBE_LAUNCH_NOTES_H

#include "output.h"

/* For a launch that a verdict names: writes a note that describes it and ends with `fields`, and
 * then the notes of its facts. */
void note_about(struct output *output, const struct launch *launch, enum log_note type,
                const struct note_field *fields);

/* Writes the `launch` note, unless it has been written or `launch` is NULL. */
void note_launch(struct output *output, struct launch *launch);

/* Writes the `end` note of a launch that has a `launch` note. */
void note_end(struct output *output, struct launch *launch);

/* Counts calls that will never arrive, and notes them. `launch` is NULL if it is unknown. */
void note_lost_calls(struct output *output, struct ledger *ledger, struct launch *launch,
                     uint64_t calls, enum loss_reason why);

#endif

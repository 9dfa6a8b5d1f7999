/* The tables of log_schema.h as arrays, for looking up notes, keys and loss reasons. */
#ifndef CUSCRIBE_LOG_SCHEMA_ROWS_H
#define CUSCRIBE_LOG_SCHEMA_ROWS_H

#include "base/span.h"
#include "log_schema.h"

enum { NOTE_KEY_LIMIT = 24 };

extern const struct key_row {
    struct span name;
    enum value_type type;
} log_keys[KEY_COUNT];

extern const struct note_row {
    struct span name;
    enum note_life life;
    enum log_key keys[NOTE_KEY_LIMIT]; /* Up to the first KEY_NONE. */
} log_notes[NOTE_COUNT];

extern const struct loss_row {
    const char *name, *meaning;
} log_loss_reasons[LOSS_REASON_COUNT];

/* For a name that the schema lacks, these give NOTE_UNKNOWN, KEY_NONE and LOST_OTHER. */
enum log_note log_note_named(struct span name);
enum log_key log_key_named(enum log_note note, struct span name);
enum loss_reason log_loss_reason_named(struct span name);

#endif

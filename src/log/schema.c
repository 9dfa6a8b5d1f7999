#include "schema.h"

#define KEY_ROW(key, name, type) [key] = {{name, sizeof(name) - 1}, type},
#define NOTE_ROW(note, name, life, ...) [note] = {{name, sizeof(name) - 1}, life, {__VA_ARGS__}},
#define LOSS_ROW(reason, name, meaning) [reason] = {name, meaning},

const struct key_row log_keys[KEY_COUNT] = {LOG_KEYS(KEY_ROW)};
const struct note_row log_notes[NOTE_COUNT] = {LOG_NOTES(NOTE_ROW)};
const struct loss_row log_loss_reasons[LOSS_REASON_COUNT] = {LOG_LOSS_REASONS(LOSS_ROW)};

enum log_note log_note_named(struct span name)
{
    for (enum log_note note = NOTE_UNKNOWN + 1; note < NOTE_COUNT; note++)
        if (span_equal(name, log_notes[note].name))
            return note;
    return NOTE_UNKNOWN;
}

/* Two keys can share a name, as `block` does, so the note's own keys are searched first. */
enum log_key log_key_named(enum log_note note, struct span name)
{
    for (const enum log_key *key = log_notes[note].keys; *key; key++)
        if (span_equal(name, log_keys[*key].name))
            return *key;
    for (enum log_key key = KEY_NONE + 1; key < KEY_COUNT; key++)
        if (span_equal(name, log_keys[key].name))
            return key;
    return KEY_NONE;
}

enum loss_reason log_loss_reason_named(struct span name)
{
    enum loss_reason reason = 0;
    while (reason < LOST_OTHER && !span_is(name, log_loss_reasons[reason].name))
        reason++;
    return reason;
}

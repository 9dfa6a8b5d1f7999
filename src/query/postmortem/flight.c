#include "flight.h"

static enum flight_cause cause_of(const struct log_entry *note)
{
    struct span why = log_field(note, KEY_WHY);
    if (span_is(why, "error"))
        return FLIGHT_ERROR;
    if (span_is(why, "waiting"))
        return FLIGHT_WAITING;
    return span_is(why, "died") ? FLIGHT_DIED : FLIGHT_EXIT;
}

static void restart(struct flight *flight, enum flight_cause cause)
{
    struct suspects room = {flight->launches.items, .capacity = flight->launches.capacity};
    *flight = (struct flight){cause, room, .is_open = cause != FLIGHT_NONE};
}

/* A list is an unbroken row of notes with one cause; but at a death each context adds its own. */
static bool continues(const struct flight *flight, enum flight_cause cause)
{
    return cause == flight->cause && (flight->is_open || cause == FLIGHT_DIED);
}

static void add_to_list(struct query *query, struct flight *flight, const struct log_record *record)
{
    const struct log_entry *note = &record->entry;
    flight->is_counted = note->note == NOTE_LEFT_OUT;
    flight->is_open = !flight->is_counted;
    if (flight->is_counted) {
        flight->promised += log_field_number(note, KEY_LISTED);
        flight->queued += log_field_number(note, KEY_QUEUED);
        flight->unlisted += log_field_number(note, KEY_UNLISTED);
        return;
    }
    if (!flight->launches.count)
        flight->microseconds = note->microseconds;
    suspects_add(query, &flight->launches, note);
}

void flight_add(struct query *query, struct flight *flight, const struct log_record *note)
{
    enum log_note type = note->entry.note;
    bool is_final = flight->cause == FLIGHT_ERROR;
    if (type == NOTE_INFLIGHT || type == NOTE_LEFT_OUT) {
        enum flight_cause cause = cause_of(&note->entry);
        if (!continues(flight, cause) && !is_final)
            restart(flight, cause);
        if (continues(flight, cause))
            add_to_list(query, flight, note);
    } else if (!is_final && (type == NOTE_ERROR || type == NOTE_RESUMED)) {
        restart(flight, type == NOTE_ERROR ? FLIGHT_ERROR : FLIGHT_NONE);
    } else if (type != NOTE_CALLER && type != NOTE_FRAME && type != NOTE_BAD_STRING) {
        flight->is_open = false;
    }
}

void flight_add_wait(struct query *query, struct flight *flight, const struct log_record *note)
{
    if (note->entry.note == NOTE_RESUMED || cause_of(&note->entry) == FLIGHT_WAITING)
        flight_add(query, flight, note);
}

bool flight_is_exhaustive(const struct flight *flight)
{
    return flight->is_counted && flight->launches.count == flight->promised && !flight->unlisted;
}

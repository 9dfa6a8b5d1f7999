#include "incident.h"

void incident_add(struct query *query, struct incident *incident, const struct log_record *note)
{
    enum log_note type = note->entry.note;
    bool is_listing = type == NOTE_INFLIGHT || type == NOTE_LEFT_OUT;
    if (type == NOTE_ERROR && !incident->error) {
        incident->error = query_keep(query, note);
    } else if (type == NOTE_CORE) {
        query_replace(query, &incident->core, note);
    } else if (type == NOTE_ASSERT) {
        incident->asserts++;
    } else if (type == NOTE_RESUMED) {
        incident->is_waiting = false;
    } else if (is_listing && !incident->is_waiting &&
               inflight_cause_of(&note->entry) == INFLIGHT_WAITING) {
        incident->is_waiting = true;
        incident->wait_time = note->entry.microseconds;
    }
}

enum inflight_cause inflight_cause_of(const struct log_entry *note)
{
    struct span why = log_field(note, KEY_WHY);
    if (span_is(why, "error"))
        return INFLIGHT_ERROR;
    if (span_is(why, "waiting"))
        return INFLIGHT_WAITING;
    return span_is(why, "died") ? INFLIGHT_DIED : INFLIGHT_EXIT;
}

enum work_kind work_kind_of(const struct log_entry *inflight)
{
    struct span op = log_field(inflight, KEY_OP);
    if (op.size)
        return span_is(op, "memset")     ? WORK_MEMSET
               : span_is(op, "memop")    ? WORK_MEMOP
               : span_is(op, "callback") ? WORK_CALLBACK
                                         : WORK_COPY;
    return log_field(inflight, KEY_NODES).size ? WORK_REPLAY : WORK_LAUNCH;
}

bool could_print_at_the_end(const struct log_entry *note)
{
    if (note->note != NOTE_INFLIGHT || !log_field_number(note, KEY_PRINTS))
        return false;
    struct span why = log_field(note, KEY_WHY);
    return span_is(why, "exit") || span_is(why, "died");
}

uint64_t stream_key(const struct log_record *note)
{
    uint64_t owner[] = {note->process->place, log_field_number(&note->entry, KEY_DEVICE)};
    return span_hash(log_field(&note->entry, KEY_STREAM), table_hash(owner, sizeof owner, 0));
}

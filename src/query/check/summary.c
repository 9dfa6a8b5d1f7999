#include "summary.h"

static void add_loss(struct counts *counts, const struct log_entry *note)
{
    enum loss_reason reason = log_loss_reason_named(log_field(note, KEY_WHY));
    counts->losses[reason]++;
    counts->lost_calls[reason] += log_field_number(note, KEY_CALLS);
    counts->lost_lines[reason] += log_field_number(note, KEY_LINES);
}

bool counts_add(struct counts *counts, const struct log_entry *entry)
{
    if (!entry->note) {
        counts->lines++;
        counts->fifo_lines += log_is_from_fifo(entry);
    } else if (entry->note == NOTE_LAUNCH) {
        counts->fifo_launches += span_is(log_field(entry, KEY_ENGINE), "fifo");
    } else if (entry->note == NOTE_END) {
        counts->ends++;
    } else if (entry->note == NOTE_CUT) {
        counts->cut += log_field_number(entry, KEY_CALLS);
    } else if (entry->note == NOTE_LOST) {
        add_loss(counts, entry);
    } else if (could_print_at_the_end(entry)) {
        counts->interruptions++;
    } else {
        return false;
    }
    return true;
}

uint64_t counts_sum(const uint64_t by_reason[LOSS_REASON_COUNT])
{
    uint64_t sum = 0;
    for (size_t reason = 0; reason < LOSS_REASON_COUNT; reason++)
        sum += by_reason[reason];
    return sum;
}

static void add_note(struct query *query, struct summary *summary, const struct log_record *record)
{
    const struct log_entry *note = &record->entry;
    enum log_note type = note->note;
    bool is_failure = type == NOTE_ERROR || type == NOTE_LAUNCH_FAILED || type == NOTE_LOAD_FAILED;
    summary->has_unplaced_loss |= type == NOTE_LOST && !note->id.number;
    summary->has_gpu |= type == NOTE_GPU;
    if (is_failure)
        notes_add(query, &summary->failures, record);
    if (is_failure || type == NOTE_FIFO_MODULE || type == NOTE_MISSED || type == NOTE_UNTRACKED)
        notes_add(query, &summary->remarks, record);
    else if (could_print_at_the_end(note))
        notes_add(query, &summary->unfinished, record);
    else if (type == NOTE_UNECHOED)
        summary->unechoed += log_field_number(note, KEY_BYTES);
    else if (type == NOTE_CLOSE && !summary->close)
        summary->close = query_keep(query, record);
}

void summary_count(struct query *query, struct summary *summary, const struct log_record *record)
{
    counts_add(&summary->total, &record->entry);
    if (record->entry.microseconds > summary->latest_time)
        summary->latest_time = record->entry.microseconds;
    if (record->entry.note)
        add_note(query, summary, record);
}

void *summary_add(struct query *query, size_t size, const struct log_record *record)
{
    struct summary *summary = query_item(query, record->process->place, size);
    if (!summary)
        return NULL;
    summary_count(query, summary, record);
    if (record->entry.note)
        incident_add(query, &summary->incident, record);
    return summary;
}

/* The larger of the `close` note's field `key` and `noted`, the sum from the other notes. Either
 * can fall short: a log may lack its `close` note, and --max-size drops earlier notes. */
static uint64_t closing(const struct summary *summary, enum log_key key, uint64_t noted)
{
    uint64_t value = summary->close ? log_field_number(&summary->close->entry, key) : 0;
    return value > noted ? value : noted;
}

static enum ending ending_of(const struct summary *summary)
{
    if (summary->process->is_plain ||
        (!summary->process->has_head && summary->latest_time == TIME_UNKNOWN))
        return ENDING_UNKNOWN;
    if (!summary->process->health.closed)
        return summary->process->running ? ENDING_RUNNING : ENDING_UNFINISHED;
    bool died = summary->close && span_is(log_field(&summary->close->entry, KEY_HOW), "died");
    return died ? ENDING_DIED : ENDING_EXITED;
}

static enum death death_of(const struct summary *summary)
{
    const struct kept *error = summary->incident.error, *core = summary->incident.core;
    if (ending_of(summary) != ENDING_DIED)
        return DEATH_UNEXPLAINED;
    if (core && log_field(&core->entry, KEY_BYTES).size)
        return DEATH_BY_DUMP;
    return error && log_field_number(&error->entry, KEY_SWALLOWED) ? DEATH_BY_SWALLOWED_FAULT
                                                                   : DEATH_UNEXPLAINED;
}

static struct circumstances circumstances_of(const struct summary *summary)
{
    const struct log_process *process = summary->process;
    const struct log_health *health = &process->health;
    bool excerpt = !process->has_head && !process->running &&
                   (summary->total.lines || health->closed || !health->torn);
    bool altered =
        health->stray || health->has_hole ||
        (health->closed && summary->lines_written != summary->total.lines + summary->unread_lines);
    return (struct circumstances){
        .ending = ending_of(summary),
        .damaged = log_is_damaged(process) || (health->torn && health->closed),
        .edited = process->has_head ? altered : excerpt,
        .excerpt = excerpt,
        .plain = process->is_plain,
        .no_context = !summary->has_gpu,
        .idle_rank = log_is_by_run(process),
        .kernel_filter = log_field(&process->head, KEY_KERNEL).size,
    };
}

static void add_failure(const struct summary *summary, struct process_counts *report)
{
    const struct incident *incident = &summary->incident;
    report->asserts = incident->asserts;
    report->core_dumps = incident->core != NULL;
    if (incident->core && span_is(log_field(&incident->core->entry, KEY_WHY), "hang")) {
        /* Dumping a hang ends its kernels with an error, which is no fault of theirs. */
        report->hangs = 1;
    } else if (incident->error) {
        struct span name = log_field(&incident->error->entry, KEY_NAME);
        snprintf(report->error, sizeof report->error, "%.*s%s", SPAN_ARGS(name),
                 name.size ? "" : "?");
    } else {
        /* A wait may end so shortly before an exit or a fault that no `resumed` note follows. */
        report->hangs =
            incident->is_waiting && !incident->core && ending_of(summary) != ENDING_EXITED;
    }
}

/* Rebuilds the counts that the recorder had, so that the verdict is the one of its closing line. */
static struct verdict judge(const struct summary *summary)
{
    const struct counts *total = &summary->total;
    struct process_counts report = {
        .lines = total->lines,
        .fifo_lines = closing(summary, KEY_FIFO_LINES, total->fifo_lines),
        .lost = summary->lost_calls || summary->lost_lines || counts_sum(total->losses),
        .cut = summary->cut,
        .filtered = summary->filtered,
        .filtered_more = summary->filtered_more,
        .launches = closing(summary, KEY_LAUNCHES, 0),
        .printing_launches = closing(summary, KEY_PRINTING_LAUNCHES, 0),
        .fifo_launches = closing(summary, KEY_FIFO_LAUNCHES, total->fifo_launches),
        .unfinished = total->interruptions,
        .failed_loads = notes_find(&summary->failures, NOTE_LOAD_FAILED) != NULL,
        .failed_launches = notes_find(&summary->failures, NOTE_LAUNCH_FAILED) != NULL,
    };
    add_failure(summary, &report);
    return verdict_of(&report, circumstances_of(summary));
}

void *summary_finish(struct query *query, size_t size, size_t place)
{
    const struct log_process *process = log_reader_process(query->logs, place);
    struct summary *summary = process && !query->error ? query_item(query, place, size) : NULL;
    if (!summary)
        return NULL;
    summary->process = process;
    summary->lines_written = closing(summary, KEY_LINES, 0);
    summary->lost_calls = closing(summary, KEY_LOST_CALLS, counts_sum(summary->total.lost_calls));
    summary->lost_lines = closing(summary, KEY_LOST_LINES, counts_sum(summary->total.lost_lines));
    summary->cut = closing(summary, KEY_CUT, summary->total.cut);
    summary->filtered = closing(summary, KEY_FILTERED, 0);
    summary->filtered_more = closing(summary, KEY_FILTERED_MORE, 0);
    summary->verdict = judge(summary);
    summary->death = death_of(summary);
    return summary;
}

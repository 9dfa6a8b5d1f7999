#include "origin.h"

#include <inttypes.h>

enum { PREDECESSOR_ARGUMENT_BYTES = 512 << 10 };

struct predecessor {
    struct kept *note, *caller; /* Its `before` note, and its latest `caller` note. */
    struct argument_list *arguments;
    struct store store; /* Holds `arguments`. */
};

struct origin_notes {
    struct log_id id;
    struct span of; /* How `before` notes name the launch. */
    struct kept *caller;
    struct predecessor predecessors[LOG_MOST_BEFORE]; /* By their `ahead` less one. */
    struct argument_reader argument_reader;
};

static void add_predecessor(struct query *query, struct origin_notes *notes,
                            const struct log_record *note)
{
    uint64_t index = log_field_number(&note->entry, KEY_AHEAD) - 1;
    if (index >= LOG_MOST_BEFORE || !span_equal(log_field(&note->entry, KEY_OF), notes->of))
        return;
    /* A new list replaces all of an earlier one. */
    for (size_t i = index; i < LOG_MOST_BEFORE; i++) {
        struct predecessor *each = &notes->predecessors[i];
        query_replace(query, &each->note, i == index ? note : NULL);
        query_replace(query, &each->caller, NULL);
        store_clear(query, &each->store);
        each->arguments = NULL;
    }
    struct predecessor *added = &notes->predecessors[index];
    notes->argument_reader = (struct argument_reader){&added->arguments, .store = &added->store,
                                                      .room = PREDECESSOR_ARGUMENT_BYTES};
}

/* The id decides, and not the note before, since a replay's `inflight` note is followed by notes
 * about each of the graph's nodes. */
static void add_caller(struct query *query, struct origin_notes *notes,
                       const struct log_record *note)
{
    if (log_id_equal(&note->entry.id, &notes->id))
        query_replace(query, &notes->caller, note);
    for (size_t i = 0; i < LOG_MOST_BEFORE; i++) {
        struct predecessor *each = &notes->predecessors[i];
        if (each->note && log_id_equal(&note->entry.id, &each->note->entry.id))
            query_replace(query, &each->caller, note);
    }
}

/* A pass for notes skips members, and so misses their damage. So the logs' health is saved, and
 * restored afterwards. */
static void read_notes(struct query *query, struct origin_notes *notes)
{
    struct buffer health = {0};
    log_reader_save_health(query->logs, &health);
    struct sorter frames = {.error = &query->error};
    query_restart_for_notes(query);
    for (const struct log_record *note; (note = query_next(query));) {
        arguments_read(query, &notes->argument_reader, &note->entry);
        if (note->entry.note == NOTE_BEFORE)
            add_predecessor(query, notes, note);
        else if (note->entry.note == NOTE_CALLER)
            add_caller(query, notes, note);
        else if (note->entry.note == NOTE_FRAME)
            callers_add_frame(query, &frames, &note->entry);
    }
    log_reader_restore_health(query->logs, query_span(query, &health));
    buffer_free(&health);
    callers_want(query, notes->caller);
    for (size_t i = 0; i < LOG_MOST_BEFORE; i++)
        callers_want(query, notes->predecessors[i].caller);
    callers_keep_wanted(query, &frames, query->filter.tags.process);
}

static struct caller caller_by(struct query *query, const struct kept *note, bool is_the_node)
{
    struct caller caller = note ? callers_read(query, note, is_the_node) : (struct caller){0};
    return note && !caller.frame_count ? callers_read(query, note, false) : caller;
}

struct caller origin_read(struct query *query, const struct suspect *subject, bool is_the_node,
                          struct suspects *before, struct caller before_callers[LOG_MOST_BEFORE])
{
    struct origin_notes *notes = query_alloc(query, sizeof *notes);
    if (!notes)
        return (struct caller){0};
    notes->id = suspect_id(subject);
    notes->of = query_format(query, "%s%.*s#%" PRIu64,
                             subject->work->kind == WORK_REPLAY ? LOG_REPLAY_PREFIX : "",
                             SPAN_ARGS(subject->work->kernel), subject->number);
    read_notes(query, notes);
    for (size_t i = LOG_MOST_BEFORE; i--;) {
        const struct predecessor *each = &notes->predecessors[i];
        struct suspect *added = each->note ? suspects_add(query, before, &each->note->entry) : NULL;
        if (!added)
            continue;
        added->arguments = each->arguments;
        before_callers[before->count - 1] =
            caller_by(query, each->caller, added->work->kind != WORK_REPLAY);
    }
    return caller_by(query, notes->caller, is_the_node);
}

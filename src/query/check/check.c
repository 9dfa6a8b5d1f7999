#include "check.h"

#include <stdlib.h>

static void combine(void *earlier, const void *later)
{
    for (size_t i = 0; i < sizeof(struct counts) / sizeof(uint64_t); i++)
        ((uint64_t *)earlier)[i] += ((const uint64_t *)later)[i];
}

static bool counts_for_a_launch(const struct log_entry *entry)
{
    if (!entry->note)
        return !log_is_plain(entry);
    return entry->id.text.size && !span_is(entry->id.text, "?#?") &&
           counts_add(&(struct counts){0}, entry);
}

static void count_for_launch(struct query *query, const struct log_process *process,
                             const struct log_id *id, const struct counts *counts)
{
    key_start_launch(&query->key, process->place, id);
    struct counts *launch = query_tally(query);
    if (launch)
        combine(launch, counts);
}

/* A stream in which graphs are replayed. A replay's `inflight` note names the first node, which may
 * be long over, and a log does not tell which nodes have ended. So the node that last began to
 * print counts as interrupted, and the others as in doubt. */
struct replaying_stream {
    uint64_t latest_node; /* The node_key() of the node that last began to print. */
    uint64_t interruptions;
    uint64_t since; /* When the oldest interrupted replay was made; 0 if the log does not say. */
};

/* A graph's node that has printed, and has no `end` note yet. */
struct open_node {
    struct replaying_stream *stream;
    uint64_t interruptions; /* `stream->interruptions` when the node began to print. */
    uint64_t microseconds;  /* When the host launched the node's replay. */
};

static uint64_t node_key(const struct log_record *note)
{
    return span_hash(note->entry.id.text, (uintptr_t)note->process);
}

/* The item under `key`; NULL if it is new, and too many nodes and streams are followed already. */
static void *follow(struct query *query, uint64_t key, size_t size)
{
    enum { MOST_FOLLOWED = 130000 };
    return query->items.count < MOST_FOLLOWED ? query_item(query, key, size)
                                              : table_get(&query->items, key);
}

static void open_node(struct query *query, const struct log_record *note)
{
    struct replaying_stream *stream = follow(query, stream_key(note), sizeof *stream);
    struct open_node *node = stream ? follow(query, node_key(note), sizeof *node) : NULL;
    if (stream)
        stream->latest_node = node_key(note);
    if (node)
        *node = (struct open_node){stream, stream->interruptions, note->entry.microseconds};
    else
        count_for_launch(query, note->process, &note->entry.id, &(struct counts){.unfollowed = 1});
}

static void interrupt_replay(struct query *query, const struct log_record *note)
{
    struct replaying_stream *stream = follow(query, stream_key(note), sizeof *stream);
    const struct open_node *first = table_get(&query->items, node_key(note));
    if (stream && !stream->interruptions++ && first)
        stream->since = first->microseconds;
}

static void close_node(struct query *query, const struct log_record *note)
{
    struct open_node *node = table_remove(&query->items, node_key(note));
    const struct replaying_stream *stream = node ? node->stream : NULL;
    if (stream && stream->interruptions > node->interruptions &&
        node->microseconds >= stream->since) {
        bool is_latest = stream->since && stream->latest_node == node_key(note);
        count_for_launch(query, note->process, &note->entry.id,
                         &(struct counts){.interruptions = is_latest, .doubts = 1});
    }
    free(node);
}

static void add_record(struct query *query, const struct log_record *record)
{
    const struct log_entry *entry = &record->entry;
    if (entry->note == NOTE_LAUNCH && span_is(log_field(entry, KEY_ORIGIN), "graph"))
        open_node(query, record);
    if (entry->note == NOTE_END && entry->id.text.size)
        close_node(query, record);
    if (entry->note == NOTE_INFLIGHT && work_kind_of(entry) == WORK_REPLAY) {
        if (could_print_at_the_end(entry))
            interrupt_replay(query, record);
    } else if (counts_for_a_launch(entry)) {
        key_start_launch(&query->key, record->process->place, &entry->id);
        struct counts *launch = query_tally(query);
        if (launch)
            counts_add(launch, entry);
    }
}

struct check *check_new(struct log_reader *logs, const struct filter *filter)
{
    struct check *check = query_new(sizeof *check, logs, filter);
    if (check) {
        check->query.tally.value_size = sizeof(struct counts);
        check->query.tally.combine = combine;
    }
    return check;
}

void check_add(struct check *check, const struct log_record *record)
{
    summary_add(&check->query, sizeof(struct summary), record);
    add_record(&check->query, record);
}

struct check *check_read(struct log_reader *logs, const struct filter *filter)
{
    struct check *check = check_new(logs, filter);
    if (check)
        check->reads_in_turn = true;
    return check;
}

const struct summary *check_log(struct check *check, size_t place)
{
    if (check->reads_in_turn && query_turn_to(&check->query, place))
        for (const struct log_record *record; (record = query_next(&check->query));)
            check_add(check, record);
    return summary_finish(&check->query, sizeof(struct summary), place);
}

static enum finding status_of(const struct counts *launch, const struct summary *log)
{
    if (counts_sum(launch->losses))
        return FINDING_LOST;
    if (launch->cut)
        return FINDING_CUT;
    if (launch->interruptions)
        return FINDING_INTERRUPTED;
    if (launch->fifo_lines || launch->fifo_launches)
        return FINDING_FIFO;
    bool is_in_doubt = launch->doubts || (launch->unfollowed && log->total.interruptions);
    if (is_in_doubt || log->has_unplaced_loss || log->verdict.gravest <= FINDING_EDITED)
        return FINDING_UNCERTAIN;
    if (launch->ends || log->process->health.closed)
        return FINDING_NONE;
    return log->process->running ? FINDING_RUNNING : FINDING_WRITER_DIED;
}

bool check_next_launch(struct check *check, const struct summary *log, struct checked_launch *row)
{
    struct span key;
    if (!(row->counts = tally_next_under(&check->query.tally, log->process->place, &key)))
        return false;
    key_take_id(&key, &row->id);
    row->status = status_of(row->counts, log);
    return true;
}

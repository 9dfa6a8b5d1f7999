#include "digest.h"

#include <errno.h>

struct digest_log *digest_log(struct digest *digest, size_t place)
{
    if (!log_reader_process(digest->query.logs, place))
        return NULL;
    return query_item(&digest->query, place, sizeof(struct digest_log));
}

static bool is_wanted(struct digest *digest, const struct log_entry *line)
{
    struct pattern *wanted = digest->request.wanted;
    bool matches = wanted && pattern_matches(wanted, line->text);
    if (wanted && wanted->failed)
        digest->query.error = ENOMEM;
    return matches;
}

static bool has_crashed(const struct incident *incident)
{
    return incident->error || incident->asserts;
}

/* `failure_at` is the first error or assert; without one, the start of a wait that has not ended.
 */
static void find_failure(struct digest *digest, struct digest_log *log,
                         const struct log_record *note)
{
    struct incident before = log->incident, *after = &log->incident;
    incident_add(&digest->query, after, note);
    if (!has_crashed(&before) && (has_crashed(after) || (after->is_waiting && !before.is_waiting)))
        log->failure_at = log->size;
}

static void measure(struct digest *digest, struct digest_log *log, const struct log_record *record)
{
    size_t size = digest->request.size_of(&record->entry);
    log->lines++;
    log->size += size;
    if (!is_wanted(digest, &record->entry))
        return;
    if (!log->matches++)
        log->first_match = query_keep(&digest->query, record);
    log->match_size += size;
}

enum claim { CLAIM_ENDS, CLAIM_MATCHES, CLAIM_FAILURE };

static uint64_t claim_of(const struct digest_log *log, enum claim claim)
{
    if (claim == CLAIM_FAILURE && !has_crashed(&log->incident) && !log->incident.is_waiting)
        return 0;
    return claim == CLAIM_MATCHES ? log->match_size : log->size;
}

static uint64_t granted(struct digest *digest, enum claim claim, uint64_t share)
{
    uint64_t sum = 0;
    const struct digest_log *log;
    for (size_t place = 0; (log = digest_log(digest, place)); place++)
        sum += claim_of(log, claim) < share ? claim_of(log, claim) : share;
    return sum;
}

/* The largest share that all logs can have, given that short ones use less. */
static uint64_t fair_share(struct digest *digest, enum claim claim, uint64_t room)
{
    uint64_t low = 0, high = room;
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if (granted(digest, claim, middle) <= room)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void divide_room(struct digest *digest)
{
    uint64_t room = digest->request.size;
    if (granted(digest, CLAIM_ENDS, UINT64_MAX) > room) {
        digest->match_share = fair_share(digest, CLAIM_MATCHES, room / 2);
        digest->failure_share = fair_share(digest, CLAIM_FAILURE, room / 5);
        room -= granted(digest, CLAIM_MATCHES, digest->match_share) +
                granted(digest, CLAIM_FAILURE, digest->failure_share);
    }
    digest->ends_share = fair_share(digest, CLAIM_ENDS, room);
}

struct digest *digest_read(struct log_reader *logs, const struct filter *filter,
                           const struct digest_request *request)
{
    struct digest *digest = query_new(sizeof *digest, logs, filter);
    if (!digest)
        return NULL;
    digest->request = *request;
    struct digest_log *log;
    for (const struct log_record *record; (record = query_next(&digest->query)) &&
                                          (log = digest_log(digest, record->process->place));) {
        if (record->entry.note)
            find_failure(digest, log, record);
        else
            measure(digest, log, record);
        if (request->observe)
            request->observe(request->context, record);
    }
    divide_room(digest);
    return query_result(&digest->query);
}

void digest_start_lines(struct digest *digest)
{
    query_restart(&digest->query, digest->query.filter.tags);
}

/* Whether the line from `start` to the log's `at` lies wholly within a part that is kept. */
static bool is_in_kept_part(const struct digest *digest, const struct digest_log *log,
                            uint64_t start)
{
    uint64_t end = log->at, half = digest->ends_share / 2, near = digest->failure_share / 2;
    if (log->size <= digest->ends_share || end <= half || start + half >= log->size)
        return true;
    return claim_of(log, CLAIM_FAILURE) && start + near >= log->failure_at &&
           end <= log->failure_at + near;
}

bool digest_next_line(struct digest *digest, struct digest_line *row)
{
    struct digest_log *log;
    while ((row->record = query_next_line(&digest->query)) &&
           (log = digest_log(digest, row->record->process->place))) {
        uint64_t start = log->at, size = digest->request.size_of(&row->record->entry);
        log->at += size;
        bool is_kept = is_in_kept_part(digest, log, start);
        row->matches = (is_kept || log->match_at < digest->match_share) &&
                       is_wanted(digest, &row->record->entry);
        log->match_at += row->matches ? size : 0;
        if (is_kept || (row->matches && log->match_at <= digest->match_share)) {
            row->skipped = log->skipped;
            log->skipped = 0;
            return true;
        }
        log->skipped++;
    }
    return false;
}

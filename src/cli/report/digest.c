#include "digest.h"

#include <errno.h>

/* A chapter ends once it has LEAST_CHAPTER of the budget, and one part in CHAPTER_GROWTH of its log
 * so far. So the number of chapters grows only with the logarithm of a log's length. */
enum { LEAST_CHAPTER = 32 << 10, CHAPTER_GROWTH = 1024 };

struct digest_log *digest_log(struct digest *digest, size_t place)
{
    if (digest->latest && digest->latest_place == place)
        return digest->latest;
    if (!log_reader_process(digest->query.logs, place))
        return NULL;
    digest->latest_place = place;
    return digest->latest = query_item(&digest->query, place, sizeof(struct digest_log));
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

static struct digest_chapter *chapter_of(struct digest *digest, const struct digest_log *log,
                                         const struct log_record *record)
{
    size_t count = digest->chapters.count;
    if (log->lines && count) {
        struct digest_chapter *last = &digest->chapters.items[count - 1];
        if (last->pieces.last == record->piece || last->size < LEAST_CHAPTER ||
            last->size < log->size / CHAPTER_GROWTH)
            return last;
    }
    struct digest_chapter next = {.pieces = {record->process->place, .first = record->piece},
                                  log->lines,
                                  log->size,
                                  log->match_size};
    if (vector_push(&digest->chapters, next))
        return &digest->chapters.items[digest->chapters.count - 1];
    digest->query.error = ENOMEM;
    return NULL;
}

static bool measure(struct digest *digest, struct digest_log *log, const struct log_record *record)
{
    struct digest_chapter *chapter = chapter_of(digest, log, record);
    if (!chapter)
        return false;
    size_t size = digest->request.size_of(&record->entry);
    chapter->pieces.last = record->piece;
    chapter->size += size;
    log->lines++;
    log->size += size;
    if (!is_wanted(digest, &record->entry))
        return false;
    if (!log->matches++)
        log->first_match = query_keep(&digest->query, record);
    chapter->match_size += size;
    log->match_size += size;
    return true;
}

/* The reasons for which lines are kept. Each has its own part of the budget. */
enum purpose { KEEP_ENDS, KEEP_MATCHES, KEEP_FAILURE };

static uint64_t demand_of(const struct digest_log *log, enum purpose purpose)
{
    if (purpose == KEEP_FAILURE && !has_crashed(&log->incident) && !log->incident.is_waiting &&
        !log->has_landmark)
        return 0;
    return purpose == KEEP_MATCHES ? log->match_size : log->size;
}

/* What all logs together use for `purpose`, if each may use up to `share`. */
static uint64_t granted(struct digest *digest, enum purpose purpose, uint64_t share)
{
    uint64_t sum = 0;
    const struct digest_log *log;
    for (size_t place = 0; (log = digest_log(digest, place)); place++)
        sum += demand_of(log, purpose) < share ? demand_of(log, purpose) : share;
    return sum;
}

/* The largest share for each log with which all logs fit in `room`. Short logs use less than their
 * share, which leaves more for the long ones. */
static uint64_t fair_share(struct digest *digest, enum purpose purpose, uint64_t room)
{
    uint64_t low = 0, high = room;
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if (granted(digest, purpose, middle) <= room)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void divide_budget(struct digest *digest)
{
    uint64_t room = digest->request.size;
    if (granted(digest, KEEP_ENDS, UINT64_MAX) > room) {
        digest->match_share = fair_share(digest, KEEP_MATCHES, room / 2);
        digest->block_room = digest->block_count ? room / 20 : 0;
        digest->block_share = digest->block_count ? digest->block_room / digest->block_count : 0;
        digest->failure_share = fair_share(digest, KEEP_FAILURE, room / 5 - digest->block_room);
        room -= digest->block_room + granted(digest, KEEP_MATCHES, digest->match_share) +
                granted(digest, KEEP_FAILURE, digest->failure_share);
    }
    digest->ends_share = fair_share(digest, KEEP_ENDS, room);
}

struct digest *digest_new(struct log_reader *logs, const struct filter *filter,
                          const struct digest_request *request)
{
    struct digest *digest = query_new(sizeof *digest, logs, filter);
    if (digest)
        digest->request = *request;
    return digest;
}

bool digest_add(struct digest *digest, const struct log_record *record)
{
    struct digest_log *log = digest_log(digest, record->process->place);
    if (log && record->entry.note)
        find_failure(digest, log, record);
    return log && !record->entry.note && measure(digest, log, record);
}

void digest_mark(struct digest *digest, const struct log_record *line)
{
    digest->marked = digest_log(digest, line->process->place);
    digest->marked_at = digest->marked ? digest->marked->size : 0;
}

static struct digest_block *find_block(struct digest *digest, const struct log_record *launch,
                                       const uint32_t index[3])
{
    for (struct digest_block *each = digest->blocks; each < digest->blocks + digest->block_count;
         each++)
        if (!memcmp(each->index, index, sizeof each->index) &&
            each->launch->process == launch->process &&
            log_id_equal(&each->launch->entry.id, &launch->entry.id))
            return each;
    return NULL;
}

void digest_want_block(struct digest *digest, const struct log_record *launch,
                       const uint32_t index[3])
{
    if (digest->block_count < DIGEST_BLOCKS && !find_block(digest, launch, index))
        digest->blocks[digest->block_count++] =
            (struct digest_block){launch, .index = {index[0], index[1], index[2]}};
}

static void add_run(struct digest_block *block, const struct trail_run *run)
{
    if (block->pieces->piece != run->piece) {
        block->lines_left -= block->pieces[BLOCK_PIECES - 1].lines;
        memmove(block->pieces + 1, block->pieces, sizeof block->pieces - sizeof *block->pieces);
        *block->pieces = (struct block_piece){run->piece, 0};
    }
    block->pieces->lines += run->lines;
    block->lines_left += run->lines;
}

void digest_locate_blocks(struct digest *digest, const struct log_record *launch,
                          struct trail_walk walk)
{
    bool has_blocks = false;
    for (size_t i = 0; i < digest->block_count; i++)
        has_blocks |= digest->blocks[i].launch == launch;
    for (const struct trail_run *run; has_blocks && (run = trail_next(&walk));) {
        struct digest_block *block = run->has_block ? find_block(digest, launch, run->block) : NULL;
        if (block)
            add_run(block, run);
    }
}

static bool has_printed_in(const struct digest_block *block, struct log_stretch stretch)
{
    for (const struct block_piece *each = block->pieces; each < block->pieces + BLOCK_PIECES;
         each++)
        if (each->lines && each->piece >= stretch.first && each->piece <= stretch.last)
            return block->launch->process->place == stretch.place;
    return false;
}

/* Whether the chapter may have a line to keep. */
static bool is_worth_reading(struct digest *digest, const struct digest_chapter *chapter)
{
    const struct digest_log *log = digest_log(digest, chapter->pieces.place);
    uint64_t start = chapter->size_before, end = start + chapter->size;
    uint64_t half = digest->ends_share / 2, near = digest->failure_share / 2;
    if (!log || log->size <= digest->ends_share || start < half || end + half > log->size)
        return true;
    for (size_t i = 0; i < digest->block_count; i++)
        if (has_printed_in(&digest->blocks[i], chapter->pieces))
            return true;
    if (chapter->match_size && chapter->match_size_before < digest->match_share)
        return true;
    return demand_of(log, KEEP_FAILURE) && end + near > log->failure_at &&
           start < log->failure_at + near;
}

void digest_start_lines(struct digest *digest)
{
    if (digest->marked && !demand_of(digest->marked, KEEP_FAILURE)) {
        digest->marked->has_landmark = true;
        digest->marked->failure_at = digest->marked_at;
    }
    divide_budget(digest);
    struct log_filter tags = digest->query.filter.tags;
    struct log_stretch *stretches =
        query_alloc(&digest->query, (digest->chapters.count + 1) * sizeof *stretches);
    VECTOR_EACH (chapter, &digest->chapters)
        if (stretches && is_worth_reading(digest, chapter))
            stretches[tags.stretch_count++] = chapter->pieces;
    tags.stretches = stretches;
    query_restart(&digest->query, tags);
}

/* Takes the log's sums from the chapter that `record` begins, if it begins one, since the chapters
 * before may have been skipped. */
static void follow_chapters(struct digest *digest, struct digest_log *log,
                            const struct log_record *record)
{
    size_t place = record->process->place;
    for (; digest->next_chapter < digest->chapters.count; digest->next_chapter++) {
        const struct digest_chapter *chapter = &digest->chapters.items[digest->next_chapter];
        if (chapter->pieces.place > place ||
            (chapter->pieces.place == place && chapter->pieces.first > record->piece))
            return;
        log->lines_at = chapter->lines_before;
        log->at = chapter->size_before;
        log->match_at = chapter->match_size_before;
    }
}

/* Whether the line from `start` to `log->at` lies wholly within the log's first or last lines, or
 * within those around its failure. */
static bool is_in_kept_part(const struct digest *digest, const struct digest_log *log,
                            uint64_t start)
{
    uint64_t end = log->at, half = digest->ends_share / 2, near = digest->failure_share / 2;
    if (log->size <= digest->ends_share || end <= half || start + half >= log->size)
        return true;
    return demand_of(log, KEEP_FAILURE) && start + near >= log->failure_at &&
           end <= log->failure_at + near;
}

/* Whether the line is among a wanted block's last, by a count that takes the lines still to come to
 * be of the same `size`. Call it once for each line. */
static bool take_block_line(struct digest *digest, const struct log_record *line, uint64_t size)
{
    struct digest_block *block =
        line->entry.has_block ? find_block(digest, line, line->entry.block) : NULL;
    if (!block || !has_printed_in(
                      block, (struct log_stretch){line->process->place, line->piece, line->piece}))
        return false;
    bool fits = block->lines_left-- * size <= digest->block_share && size <= digest->block_room;
    digest->block_room -= fits ? size : 0;
    return fits;
}

bool digest_next_line(struct digest *digest, struct digest_line *row)
{
    struct digest_log *log;
    while ((row->record = query_next_line(&digest->query)) &&
           (log = digest_log(digest, row->record->process->place))) {
        follow_chapters(digest, log, row->record);
        log->lines_at++;
        uint64_t start = log->at, size = digest->request.size_of(&row->record->entry);
        log->at += size;
        bool is_kept =
            take_block_line(digest, row->record, size) || is_in_kept_part(digest, log, start);
        row->matches = (is_kept || log->match_at < digest->match_share) &&
                       is_wanted(digest, &row->record->entry);
        log->match_at += row->matches ? size : 0;
        if (is_kept || (row->matches && log->match_at <= digest->match_share)) {
            row->skipped = log->lines_at - log->lines_told - 1;
            row->advance = row->record->position - log->position_told;
            log->lines_told = log->lines_at;
            log->position_told = row->record->position;
            return true;
        }
    }
    vector_free(&digest->chapters);
    return false;
}

#include "missing_ranks.h"

#include <inttypes.h>
#include <limits.h>

/* What a log's first note says of its place in the job. */
struct seat {
    struct span run, outer_run;
    int rank;
    uint64_t ranks; /* 0 if the log does not say. */
    bool is_idle;   /* No use of CUDA was seen. */
};

static int by_run_then_rank(const void *left, const void *right)
{
    const struct seat *a = left, *b = right;
    int order = span_compare(a->run, b->run);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static struct seat seat_of(const struct log_process *process)
{
    uint64_t ranks = log_field_number(&process->head, KEY_RANKS);
    return (struct seat){log_field(&process->head, KEY_RUN),
                         log_field(&process->head, KEY_OUTER_RUN), process->rank,
                         ranks <= INT_MAX ? ranks : 0, log_is_by_run(process)};
}

/* Adds the wanted ranks from `low` up to, but not including, `end`. It steps by ranges, since a log
 * may claim billions of ranks. */
static void add_gap(struct partial_run *run, const struct ranges *wanted, uint64_t low,
                    uint64_t end)
{
    while (low < end) {
        struct range next = wanted->count ? (struct range){end, end} : (struct range){low, end};
        for (const struct range *each = wanted->ranges; each < wanted->ranges + wanted->count;
             each++)
            if (each->high >= low && each->low < next.low)
                next = *each;
        next =
            (struct range){next.low > low ? next.low : low, next.high < end ? next.high : end - 1};
        if (next.low >= end || !vector_push(&run->gaps, next))
            return;
        run->missing += next.high - next.low + 1;
        low = next.high + 1;
    }
}

/* Whether a log of the run, or of a job that one of its ranks started, shows any use of CUDA. */
static bool was_seen_to_use_cuda(struct span run, const struct seat *seats, size_t count)
{
    for (const struct seat *seat = seats; seat < seats + count; seat++)
        if (!seat->is_idle && (span_equal(seat->run, run) || span_equal(seat->outer_run, run)))
            return true;
    return false;
}

/* Where nested launchers share an id, the logs of a run can differ in their count of ranks. The
 * largest is the job's, and the ranks of another count are not its ranks. A lone task is the
 * exception: it may go on to start the other ranks itself, as Lightning does under `srun -n1`. */
static struct partial_run call_the_roll(const struct seat *first, const struct seat *end,
                                        const struct ranges *wanted, bool is_recorded)
{
    struct partial_run run = {.id = first->run, .is_unrecorded = !is_recorded};
    for (const struct seat *seat = first; seat < end; seat++)
        run.ranks = seat->ranks > run.ranks ? seat->ranks : run.ranks;
    uint64_t next = 0;
    for (const struct seat *seat = first; is_recorded && seat < end; seat++) {
        uint64_t rank = (uint64_t)seat->rank;
        run.unranked += seat->rank == LOG_NO_RANK;
        if (rank >= run.ranks || (seat->ranks > 1 && seat->ranks != run.ranks))
            continue;
        add_gap(&run, wanted, next, rank);
        next = rank + 1;
    }
    add_gap(&run, wanted, next, run.ranks);
    return run;
}

struct missing_ranks *missing_ranks_find(const struct log_reader *logs)
{
    struct missing_ranks *missing = calloc(1, sizeof *missing);
    const struct ranges *wanted = log_reader_wanted_ranks(logs);
    if (!missing || !wanted)
        return missing;
    VECTOR(struct seat) seats = {0};
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(logs, place)); place++)
        vector_push(&seats, seat_of(process));
    if (seats.count)
        qsort(seats.items, seats.count, sizeof *seats.items, by_run_then_rank);
    bool failed = seats.failed;
    for (size_t first = 0, end = 0; !failed && first < seats.count; first = end) {
        while (end < seats.count && span_equal(seats.items[end].run, seats.items[first].run))
            end++;
        /* If no rank was seen to use CUDA, all may have gone past the preload, and none counts. */
        bool is_recorded = wanted->count || !seats.items[first].is_idle ||
                           was_seen_to_use_cuda(seats.items[first].run, seats.items, seats.count);
        struct partial_run run =
            call_the_roll(seats.items + first, seats.items + end, wanted, is_recorded);
        missing->total += run.missing;
        failed = run.gaps.failed || (run.missing && !vector_push(&missing->runs, run));
        if (failed)
            vector_free(&run.gaps);
    }
    vector_free(&seats);
    if (!failed)
        return missing;
    missing_ranks_free(missing);
    return NULL;
}

void missing_ranks_free(struct missing_ranks *missing)
{
    VECTOR_EACH (run, &missing->runs)
        vector_free(&run->gaps);
    vector_free(&missing->runs);
    free(missing);
}

struct words missing_ranks_words(const struct partial_run *run)
{
    struct words words;
    char *end = words.text + sprintf(words.text, "no %s of rank%s ",
                                     run->is_unrecorded ? "GPU use seen" : "log",
                                     run->missing > 1 ? "s" : "");
    const char *limit =
        words.text + sizeof words.text - sizeof ",2147483647-2147483647,... of 2147483647";
    VECTOR_EACH (gap, &run->gaps) {
        end = stpcpy(end, gap == run->gaps.items ? "" : ",");
        if (end > limit) {
            end = stpcpy(end, "...");
            break;
        }
        end += sprintf(end, "%" PRIu64, gap->low);
        if (gap->high > gap->low)
            end += sprintf(end, "-%" PRIu64, gap->high);
    }
    sprintf(end, " of %" PRIu64, run->ranks);
    return words;
}

/* Calls made = delivered + filtered + lost. */
#include <stdio.h>

#include "ledger.h"

void ledger_count_delivered(struct ledger *ledger, struct launch *launch, uint64_t calls,
                            uint64_t fifo_slots)
{
    ledger->delivered += calls;
    launch->calls += calls;
    launch->fifo_slots += fifo_slots;
}

void ledger_count_filtered(struct ledger *ledger, uint64_t calls)
{
    ledger->counts.filtered += calls;
}

void ledger_count_tally(struct ledger *ledger, struct context *context,
                        const struct event_counters *tally)
{
    context->lacks_tally = tally->lacks_filtered;
    if (tally->filtered > context->filtered_on_device) {
        ledger->counts.filtered += tally->filtered - context->filtered_on_device;
        context->filtered_on_device = tally->filtered;
    }
}

void ledger_stop_after(struct ledger *ledger, struct launch *launch)
{
    struct launch_filter *filter = &ledger->kernels.filter;
    filter->is_stopped = true;
    filter->last_event = launch && launch->submission->stream ? launch->submission->event : 0;
    ledger->counts.is_stopped = true;
}

bool ledger_count_lost(struct ledger *ledger, struct launch *launch, uint64_t calls)
{
    bool is_wanted = launch_is_wanted(launch);
    *(is_wanted ? &ledger->counts.lost : &ledger->counts.filtered) += calls;
    if (launch)
        launch->fifo_slots += calls;
    return is_wanted && calls;
}

void ledger_count(struct ledger *ledger, enum incident incident)
{
    struct process_counts *counts = &ledger->counts;
    counts->fifo_lines += incident == INCIDENT_FIFO_LINE;
    counts->asserts += incident == INCIDENT_ASSERT;
    counts->hangs += incident == INCIDENT_HANG;
    counts->core_dumps += incident == INCIDENT_CORE_DUMP;
    counts->failed_loads += incident == INCIDENT_FAILED_LOAD;
    counts->failed_launches += incident == INCIDENT_FAILED_LAUNCH;

    /* A launch on the FIFO is what tells a reader that the log cannot be verified. */
    counts->fifo_launches += incident == INCIDENT_MISSED_OUTPUT;
}

void ledger_count_error(struct ledger *ledger, const char *name)
{
    if (!*ledger->counts.error)
        snprintf(ledger->counts.error, sizeof ledger->counts.error, "%s", name);
}

void ledger_count_output(struct ledger *ledger, const struct output_counts *counts)
{
    ledger->delivered -= counts->unrendered_calls;
    ledger->counts.fifo_lines -= counts->unrendered_fifo_lines;
    ledger->counts.lost += counts->unrendered_calls + counts->unrendered_fifo_lines;
    ledger->counts.cut = counts->cut_calls;
    ledger->counts.unechoed_bytes = counts->unechoed_bytes;
}

void ledger_count_file(struct ledger *ledger, uint64_t lines, uint64_t lost_lines,
                       uint64_t capped_lines, const char *path)
{
    ledger->counts.lines = lines;
    ledger->counts.lost += lost_lines;
    ledger->counts.capped = capped_lines;
    snprintf(ledger->counts.path, sizeof ledger->counts.path, "%s", path);
}

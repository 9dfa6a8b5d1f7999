/* What check says about one log, for people and as JSON. */
#ifndef CUSCRIBE_CHECK_REPORT_H
#define CUSCRIBE_CHECK_REPORT_H

#include "check_ledger.h"
#include "key.h"
#include "tally.h"

struct check_report {
    const struct log_process *process;
    const struct ledger *ledger;
    struct tally *launches; /* Their accounts, for all logs. Printing takes this log's. */
    bool all;
};

static inline const struct account *check_next_launch(const struct check_report *report,
                                                      struct log_id *id)
{
    struct span key;
    const struct account *launch = tally_next_under(report->launches, report->process->place, &key);
    if (launch)
        key_take_id(&key, id);
    return launch;
}

void check_print_text(const struct check_report *report);
void check_print_json(const struct check_report *report);

#endif

/* What the report's timeline shows: notices, which are the notes of errors, losses and waits, and
 * the launches that printed. Both come most important first, so that a list that is cut short keeps
 * something of every log. */
#ifndef CUSCRIBE_CLI_REPORT_MILESTONES_H
#define CUSCRIBE_CLI_REPORT_MILESTONES_H

#include "query/check/check.h"
#include "query/lines/timeline.h"

struct milestones {
    struct query query;
    uint64_t notices, launches;
    const struct log_process *process; /* With `log`, that of the latest record. */
    struct milestones_log *log;
};

struct ranked_launch {
    uint64_t place;
    struct log_id id;
    struct launch_slice slice;
    enum finding status;
};

/* milestones_new() does not read the logs: the caller passes every record of one pass to
 * milestones_add(). */
struct milestones *milestones_new(struct log_reader *logs, const struct filter *filter);
void milestones_add(struct milestones *milestones, const struct log_record *record);

/* Call it after the last milestones_add(), with the launches in the order of timeline_next(). It
 * takes each one's status from `check`, and so uses up check_next_launch(). */
void milestones_add_launch(struct milestones *milestones, struct check *check,
                           const struct summary *log, struct ranked_launch row);

/* A row from either function below is valid until the next call. Read the notices first:
 * milestones_next_launch() skips any that are left. */

/* Gives each log's first error or assert, then each log's first other notice, then the second of
 * each, and so on. */
bool milestones_next_notice(struct milestones *milestones, struct log_record *notice);

/* Gives each log's last launch and the launches that lost output; then the rest, those nearest to
 * the start or end of their log first. */
bool milestones_next_launch(struct milestones *milestones, struct ranked_launch *row);

#endif

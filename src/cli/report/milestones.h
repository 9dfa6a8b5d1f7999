/* What a timeline shows, the most telling first, so that a list that is cut short keeps something
 * of every log: the notes that mark trouble, and the launches that printed. */
#ifndef CUSCRIBE_CLI_REPORT_MILESTONES_H
#define CUSCRIBE_CLI_REPORT_MILESTONES_H

#include "query/check/check.h"
#include "query/lines/timeline.h"

struct milestones {
    struct query query;
    uint64_t marks, launches;
};

struct ranked_launch {
    uint64_t place;
    struct log_id id;
    struct launch_slice slice;
    enum finding status;
};

/* It reads nothing itself: all records of one pass go to milestones_add(). */
struct milestones *milestones_new(struct log_reader *logs, const struct filter *filter);
void milestones_add(struct milestones *milestones, const struct log_record *record);

/* Once, after that. It takes each launch's status off `check`, whose launches it uses up. */
void milestones_rank(struct milestones *milestones, struct check *check);

/* Rows are valid until the next call. Asking for launches skips the marks that are left. */

/* Each log's first error or assert, each log's first other mark, then the second ones, and so on.
 */
bool milestones_next_mark(struct milestones *milestones, struct log_record *mark);

/* Each log's last and those that lack output, and then those nearest to an end of their log. */
bool milestones_next_launch(struct milestones *milestones, struct ranked_launch *row);

#endif

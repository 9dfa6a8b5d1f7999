/* Whether any output is missing, and where and why. */
#ifndef CUSCRIBE_QUERY_CHECK_CHECK_H
#define CUSCRIBE_QUERY_CHECK_CHECK_H

#include "summary.h"

struct check {
    struct query query;
    bool reads_in_turn;
};

struct checked_launch {
    struct log_id id;
    const struct counts *counts;
    enum finding status;
};

/* Each call of check_log() then reads its log, and frees the one before. So each of thousands of
 * logs can have as many notes in its summary as a single one. If `filter` leaves out lines of a
 * log, the log counts as edited, since it then seems to have fewer than its `close` note states. */
struct check *check_read(struct log_reader *logs, const struct filter *filter);

/* As check_read(), for a caller that shares one pass over all logs with other analyses. */
struct check *check_new(struct log_reader *logs, const struct filter *filter);
void check_add(struct check *check, const struct log_record *record);

/* NULL past the last log. */
const struct summary *check_log(struct check *check, size_t place);

/* Gives the launches of `log` by kernel and number. `*row` is valid until the next call. */
bool check_next_launch(struct check *check, const struct summary *log, struct checked_launch *row);

#endif

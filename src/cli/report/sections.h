/* The sections of the report's data, which src/report/data.js reads. Rows name a log by its place.
 */
#ifndef CUSCRIBE_REPORT_SECTIONS_H
#define CUSCRIBE_REPORT_SECTIONS_H

#include "cli/args/reading.h"
#include "digest.h"
#include "milestones.h"

enum { MAPS_MOST = 200 };

struct report_work {
    struct reading *reading;
    struct filter filter; /* Without --grep, which picks lines out and drops none. */
    struct digest *digest;
    struct milestones *milestones;
    struct check *check;

    /* The launches whose grids are to be drawn, the most wanted first. */
    struct kept *wanted[MAPS_MOST];
    size_t wanted_count;
};

/* Frees a result, and exits if it had failed. */
void report_free(struct query *result);

void want_map(struct report_work *work, const struct log_process *process, const struct log_id *id);

/* For the digest: no less than the size of the line's row. */
size_t line_row_size(const struct log_entry *line);

/* In the order of the calls. The first two need the logs' health as a whole pass leaves it. */
void write_about(struct report_work *work);
void write_logs(struct report_work *work);
void write_states(struct report_work *work);
void write_arrays(struct report_work *work);
void write_timeline(struct report_work *work);
void write_maps(struct report_work *work);
void write_lines(struct report_work *work);

#endif

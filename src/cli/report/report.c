/* cuscribe report: writes one page that shows a run, to look at or to attach to a bug. */
#include <err.h>

#include "cli/args/destination.h"
#include "cli/render/progress.h"
#include "page.h"
#include "sections.h"

#define DEFAULT_OUTPUT "cuscribe-report.html"

void report_free(struct query *result)
{
    query_free(need_result(query_result(result)));
}

static void observe(void *milestones, const struct log_record *record)
{
    milestones_add(milestones, record);
}

/* `check` gets no filter, since the verdict is about the logs themselves. */
static void survey(struct report_work *work)
{
    struct log_reader *logs = work->reading->logs;
    progress_stage("step 1 of 6, launches");
    work->milestones = need_result(milestones_new(logs, &work->filter));
    struct digest_request request = {ROOM_LINES, line_row_size, work->reading->filter.text, observe,
                                     work->milestones};
    work->digest = need_result(digest_read(logs, &work->filter, &request));
    progress_stage("step 2 of 6, checking");
    work->check = need_result(check_read(logs, &FILTER_ALL));
    milestones_rank(work->milestones, work->check);
}

static void want_first_match(struct report_work *work)
{
    const struct digest_log *log;
    for (size_t place = 0; (log = digest_log(work->digest, place)); place++) {
        if (log->first_match) {
            want_map(work, log->first_match->process, &log->first_match->entry.id);
            return;
        }
    }
}

/* Passes that skip members see no damage, so the health that `check` saw is put back. */
static void write_sections(struct report_work *work)
{
    struct buffer health = {0};
    log_reader_save_health(work->reading->logs, &health);
    write_about(work);
    write_logs(work);
    report_free(&work->check->query);
    want_first_match(work);
    progress_stage("step 3 of 6, last lines");
    write_states(work);
    progress_stage("step 4 of 6, arrays");
    write_arrays(work);
    progress_stage("step 5 of 6, grids");
    write_timeline(work);
    write_maps(work);
    report_free(&work->milestones->query);
    progress_stage("step 6 of 6, lines");
    write_lines(work);
    log_reader_restore_health(work->reading->logs, need_span(&health));
    buffer_free(&health);
}

static int report_main(void)
{
    struct reading reading = READING_DEFAULTS;
    const char *output = DEFAULT_OUTPUT;
    while (reading_next_flag(&reading))
        output = optarg;
    bool to_file = strcmp(output, "-") != 0;
    if (to_file)
        destination_check(&reading.inputs, output);
    reading_open(&reading);
    if (to_file)
        destination_open(output);
    struct report_work work = {.reading = &reading, .filter.tags = reading.filter.tags};
    output_set_color("never");
    survey(&work);
    page_begin();
    write_sections(&work);
    page_end();
    struct query *digest = &work.digest->query;
    int status = reading_close(&reading, digest, reading_warn(&reading, digest));
    if (to_file)
        warnx("wrote %s", output);
    return status;
}

static const struct flag own_flags[] = {
    {.id = 'o',
     .name = "output",
     .value = "FILE",
     .help = "Where to write; - is stdout.",
     .preset = DEFAULT_OUTPUT},
    {0},
};

const struct verb report_verb = {
    .name = "report",
    .operands = READING_OPERANDS,
    .summary = "write a page to look at, or to attach to a bug",
    .description =
        "Writes one HTML file that needs no network and no cuscribe. It has the verdict and the "
        "culprit, a timeline, grids and printed arrays as heat maps, and the lines.\nThe page "
        "stays under 20 MB. Of a long log it keeps the first and last lines and those near a "
        "fault, and says what it left out. --grep drops no line here: its matches are kept first, "
        "marked and mapped.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe report", "The newest run."},
                 {"cuscribe report logs/ --grep 'nan|inf' -o bug.html",
                  "Keep these lines, however long the logs are."}},
    .main = report_main,
};

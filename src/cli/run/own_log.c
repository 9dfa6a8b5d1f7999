#include "own_log.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/words.h"
#include "log/write/compose.h"
#include "log/write/file.h"
#include "protocol/version.h"

static void note_loss(struct buffer *notes, uint64_t lines)
{
    log_note(notes, NOTE_LOST, 0,
             FIELDS(field_text(KEY_ID, "?#?"),
                    field_loss_reason(lines ? LOST_DISK : LOST_UNRECORDED),
                    field_nonzero(KEY_LINES, lines)));
}

/* `loss` is NULL for an idle rank. False if the log could not be written. */
static bool write_log(const struct options *options, const struct job *job, const uint64_t *loss)
{
    struct buffer head = {0}, end = {0}, name = {0};
    log_note(&head, NOTE_HEAD, 0,
             FIELDS(field_number(KEY_FORMAT, LOG_FORMAT_VERSION),
                    field_text(KEY_VERSION, CUSCRIBE_VERSION),
                    field_text(KEY_START, words_utc(clock_read(CLOCK_REALTIME)).text),
                    field_text(KEY_HOST, job->host), field_number(KEY_PID, (uint64_t)job->pid),
                    field_if(job->rank != JOB_NO_RANK, field_number(KEY_RANK, (uint64_t)job->rank)),
                    field_nonzero(KEY_RANKS, (uint64_t)job->ranks),
                    field_text(KEY_RUN, job->run_id),
                    field_nonempty(KEY_OUTER_RUN, job->outer_run_id),
                    field_text(KEY_ENGINE, "none"), field_text(KEY_COMMAND, job->program)));
    if (loss)
        note_loss(&end, *loss);
    log_note_begin(&end, NOTE_CLOSE, 0,
                   FIELDS(field_text(KEY_HOW, "exit"), field_number(KEY_CALLS, 0),
                          field_number(KEY_LAUNCHES, 0)));
    job_expand_name(job, options->name, &name);
    const char *stem = buffer_string(&name);
    struct log_file *file =
        head.failed || name.failed ? NULL : log_file_create(options->dir, stem, 0, &head);
    char path[PATH_MAX] = "";
    if (file)
        log_file_close(file, &end, 0, path);
    buffer_free(&head);
    buffer_free(&end);
    buffer_free(&name);
    return *path;
}

/* A run that has no log at all needs none for its losses: readers see that by its stamp, or by its
 * missing rank. After one failure the rest would only repeat the warning. */
void own_logs_for_losses(const struct options *options, const unlogged_list *unlogged,
                         struct run_totals *totals)
{
    VECTOR_EACH (each, unlogged) {
        if (!totals->logs || !write_log(options, &each->job, &each->lost))
            return;
        totals->logs++;
    }
}

void own_log_if_idle(const struct options *options, const char *program,
                     const struct child *application, const struct run_totals *totals)
{
    if (application->status || totals->reports || totals->vanished || totals->still_running ||
        totals->unlogged || totals->nested || totals->bypass)
        return;
    struct job job;
    job_describe(&job);
    job.pid = application->pid;
    snprintf(job.program, sizeof job.program, "%s", basename(program));
    if (job.ranks > 1)
        write_log(options, &job, NULL);
}

#include "log_frame.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/words.h"
#include "log/write/compose.h"
#include "protocol/version.h"

enum { UTC_SIZE = 64, SELECTOR_SIZE = 3 * sizeof "4294967295-4294967295" };

static const char *format_utc(uint64_t nanoseconds, char text[UTC_SIZE])
{
    time_t seconds = (time_t)(nanoseconds / SECOND);
    struct tm parts;
    size_t size = strftime(text, UTC_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(text + size, UTC_SIZE - size, ".%06" PRIu64 "Z", nanoseconds % SECOND / MICROSECOND);
    return text;
}

/* NULL for a selector that filters nothing. */
static const char *format_selector(const struct selector *selector, char text[SELECTOR_SIZE])
{
    char *end = text;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t low = selector->low[axis];
        uint32_t high = selector->high[axis];
        end = stpcpy(end, axis ? "," : "");
        if (high == UINT32_MAX)
            end += low ? sprintf(end, "%u-", low) : sprintf(end, "*");
        else
            end += low == high ? sprintf(end, "%u", low) : sprintf(end, "%u-%u", low, high);
    }
    return selector_matches_all(selector) ? NULL : text;
}

void log_frame_head(struct buffer *head, const struct channel *channel)
{
    const struct options *options = &channel->options;
    const struct job *job = &channel->job;
    char start[UTC_SIZE], block[SELECTOR_SIZE], thread[SELECTOR_SIZE];
    log_note(head, NOTE_HEAD, 0,
             FIELDS(field_number(KEY_FORMAT, LOG_FORMAT_VERSION),
                    field_text(KEY_VERSION, CUSCRIBE_VERSION),
                    field_text(KEY_START, format_utc(channel->started_utc, start)),
                    field_text(KEY_HOST, job->host), field_number(KEY_PID, (uint64_t)job->pid),
                    field_if(job->rank != JOB_NO_RANK, field_number(KEY_RANK, (uint64_t)job->rank)),
                    field_text(KEY_RUN, job->run_id),
                    field_text(KEY_ENGINE, options->engine == ENGINE_FIFO ? "fifo" : "auto"),
                    field_text(KEY_COMMAND, channel->command),
                    field_nonempty(KEY_KERNEL, options->kernel),
                    field_text(KEY_BLOCK_FILTER, format_selector(&options->block, block)),
                    field_text(KEY_THREAD_FILTER, format_selector(&options->thread, thread)),
                    field_nonempty(KEY_LAUNCH_FILTER, options->launch),
                    field_nonempty(KEY_STOP_AT, options->stop_at),
                    field_nonzero(KEY_EXACT, options->exact && options->engine != ENGINE_FIFO)));
    log_note(head, NOTE_DRIVER, 0,
             FIELDS(field_text(KEY_VERSION, words_cuda_version(channel->driver_version).text)));
}

void log_frame_end(struct buffer *notes, const struct ledger *ledger, bool has_died, uint64_t now)
{
    const struct report *report = &ledger->counts;
    if (report->unechoed_bytes) {
        log_note(notes, NOTE_UNECHOED, now,
                 FIELDS(field_number(KEY_BYTES, report->unechoed_bytes)));
    }
    log_note_begin(notes, NOTE_CLOSE, now,
                   FIELDS(field_text(KEY_HOW, has_died ? "died" : "exit"),
                          field_number(KEY_CALLS, ledger->delivered),
                          field_number(KEY_FILTERED, report->filtered),
                          field_nonzero(KEY_FILTERED_MORE, report->filtered_more),
                          field_number(KEY_LOST_CALLS, report->lost),
                          field_number(KEY_CUT, report->cut),
                          field_number(KEY_FIFO_LINES, report->fifo_lines),
                          field_number(KEY_LAUNCHES, report->launches),
                          field_number(KEY_PRINTING_LAUNCHES, report->printing_launches),
                          field_number(KEY_FIFO_LAUNCHES, report->fifo_launches),
                          field_number(KEY_FAILED_LOADS, report->failed_loads)));
}

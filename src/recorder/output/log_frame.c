#include "log_frame.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/words.h"
#include "log/write/compose.h"
#include "protocol/version.h"

static void note_start(struct buffer *note, uint64_t nanoseconds)
{
    time_t seconds = (time_t)(nanoseconds / SECOND);
    struct tm parts;
    char text[64];
    size_t size = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(text + size, sizeof text - size, ".%06" PRIu64 "Z",
             nanoseconds % SECOND / MICROSECOND);
    log_note_text(note, KEY_START, text);
}

static void note_selector(struct buffer *note, enum log_key key, const struct selector *selector)
{
    if (selector_matches_all(selector))
        return;
    struct buffer text = {0};
    for (int axis = 0; axis < 3; axis++) {
        uint32_t low = selector->low[axis];
        uint32_t high = selector->high[axis];
        buffer_puts(&text, axis ? "," : "");
        if (high == UINT32_MAX)
            low ? buffer_printf(&text, "%u-", low) : buffer_puts(&text, "*");
        else
            low == high ? buffer_printf(&text, "%u", low)
                        : buffer_printf(&text, "%u-%u", low, high);
    }
    log_note_text(note, key, buffer_string(&text));
    buffer_free(&text);
}

void log_frame_head(struct buffer *head, const struct channel *channel)
{
    const struct options *options = &channel->options;
    log_note_begin(head, NOTE_HEAD, 0);
    log_note_number(head, KEY_FORMAT, LOG_FORMAT_VERSION);
    log_note_text(head, KEY_VERSION, CUSCRIBE_VERSION);
    note_start(head, channel->started_utc);
    log_note_text(head, KEY_HOST, channel->job.host);
    log_note_number(head, KEY_PID, (uint64_t)channel->job.pid);
    if (channel->job.rank != JOB_NO_RANK)
        log_note_number(head, KEY_RANK, (uint64_t)channel->job.rank);
    log_note_text(head, KEY_RUN, channel->job.run_id);
    log_note_text(head, KEY_ENGINE, options->engine == ENGINE_FIFO ? "fifo" : "auto");
    log_note_text(head, KEY_COMMAND, channel->command);
    if (*options->kernel)
        log_note_text(head, KEY_KERNEL, options->kernel);
    note_selector(head, KEY_BLOCK_FILTER, &options->block);
    note_selector(head, KEY_THREAD_FILTER, &options->thread);
    if (*options->launch)
        log_note_text(head, KEY_LAUNCH_FILTER, options->launch);
    if (*options->stop_at)
        log_note_text(head, KEY_STOP_AT, options->stop_at);
    if (options->exact && options->engine != ENGINE_FIFO)
        log_note_number(head, KEY_EXACT, 1);
    log_note_end(head);

    log_note_begin(head, NOTE_DRIVER, 0);
    log_note_text(head, KEY_VERSION, words_cuda_version(channel->driver_version).text);
    log_note_end(head);
}

void log_frame_end(struct buffer *notes, const struct ledger *ledger, bool has_died, uint64_t now)
{
    const struct process_counts *report = &ledger->counts;
    if (report->unechoed_bytes) {
        log_note_begin(notes, NOTE_UNECHOED, now);
        log_note_number(notes, KEY_BYTES, report->unechoed_bytes);
        log_note_end(notes);
    }
    log_note_begin(notes, NOTE_CLOSE, now);
    log_note_text(notes, KEY_HOW, has_died ? "died" : "exit");
    log_note_number(notes, KEY_CALLS, ledger->delivered);
    log_note_number(notes, KEY_FILTERED, report->filtered);
    if (report->filtered_more)
        log_note_number(notes, KEY_FILTERED_MORE, 1);
    log_note_number(notes, KEY_LOST_CALLS, report->lost);
    log_note_number(notes, KEY_CUT, report->cut);
    log_note_number(notes, KEY_FIFO_LINES, report->fifo_lines);
    log_note_number(notes, KEY_LAUNCHES, report->launches);
    log_note_number(notes, KEY_PRINTING_LAUNCHES, report->printing_launches);
    log_note_number(notes, KEY_FIFO_LAUNCHES, report->fifo_launches);
    log_note_number(notes, KEY_FAILED_LOADS, report->failed_loads);
}

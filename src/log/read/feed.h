/* Turns a segment, which is one log's stretch of a file, into pieces of text made of whole lines,
 * stepping over what is damaged. */
#ifndef CUSCRIBE_LOG_READ_FEED_H
#define CUSCRIBE_LOG_READ_FEED_H

#include <pthread.h>

#include "file_cache.h"
#include "filter.h"
#include "segment.h"

/* Inflates the next member on a second thread, while the lines of the current one are read. A
 * zeroed struct is idle. */
struct read_ahead {
    bool is_started, is_sound;
    pthread_t thread;
    uint64_t at;
    struct member_index index;
    struct libdeflate_decompressor *inflater;
    struct buffer packed, text;
};

struct feed {
    struct log_segment segment;
    struct file_cache cache;
    struct log_process *process; /* Its `health` receives the damage that is found. */
    bool growing;                /* An incomplete member at the end may yet be completed. */
    enum focus_share in_focus;   /* Of the latest piece. */
    uint64_t last_time;          /* The time of the last entry, which the caller stores here. */
    bool has_wanted_notes;       /* The last piece may have notes that the filter wants. */
    struct focus *focus;         /* The launches to read under `in_focus`; NULL for all. */
    bool reads_ahead;
    /* Unless 0, about the most bytes of text to hold between calls: thousands of merged logs cannot
     * each hold a whole member. */
    size_t share;

    struct log_progress *progress; /* May be NULL. */
    uint64_t progress_start;       /* The stored bytes of the logs before this one. */
    uint64_t at, next_number;
    uint64_t piece_at;     /* Where the last piece starts. */
    uint64_t first_number; /* Members with a lower number are left out. */
    bool reopened;
    struct libdeflate_decompressor *inflater;
    struct buffer text;
    struct read_ahead ahead;
    struct buffer piece; /* With a `share`, the part of `text` that was handed out last. */
    size_t taken;        /* How much of the member at `at` has been handed out. */
};

void feed_rewind(struct feed *feed);

/* Makes feed_rewind() go to this member. `offset` is only a hint, since --max-size
 * moves members. */
void feed_skip_to(struct feed *feed, uint64_t member, uint64_t offset);

/* The next piece of text, valid until the next call. Empty at the end, and after an error, which is
 * left in `feed->cache.error`. */
struct span feed_next(struct feed *feed, struct matcher *matcher);

/* Reopens the file to see what has been added. Afterwards `growing` tells whether more may come. */
void feed_refresh(struct feed *feed, const char *path);

/* Frees the feed's buffers. Reading can go on afterwards. */
void feed_release_memory(struct feed *feed);

#endif

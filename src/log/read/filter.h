/* Chooses which entries to read, and which members, by their index, need not be inflated. */
#ifndef CUSCRIBE_LOG_READ_FILTER_H
#define CUSCRIBE_LOG_READ_FILTER_H

#include "base/range.h"
#include "file_cache.h"
#include "log/member.h"
#include "process.h"
#include "protocol/selector.h"
#include "shelf.h"

enum { MATCHER_CACHE_SIZE = 64 };

/* The pieces of the log at `place` from `first` through `last`, as an earlier pass gave them in
 * log_record.piece. */
struct log_stretch {
    uint64_t place, first, last;
};

/* Which output lines to read. Notes pass unless they name a launch that is left out. */
struct log_filter {
    const char *kernels; /* Globs, or NULL. */
    struct ranges launches;
    struct selector block, thread;
    uint64_t since, until;
    const struct log_process *process; /* NULL for all. */
    bool skip_launch_notes;            /* The `launch` and `end` notes need not be read. */
    bool in_focus;                     /* Only the launches that log_reader_focus() picked. */
    struct span needle;                /* Lines without these bytes need not be read. */

    /* `kernels` is one exact name and `launches` one number, so other lines need not be parsed.
     * Such a pass tells nothing true of a log's `health`. */
    bool is_one_launch;

    /* Unless NULL, members are taken from here if they can be, and put here. */
    struct shelf *shelf;

    /* Unless NULL, only these are read, notes included. They are in order of place and piece. Such
     * a pass tells nothing true of a log's `health`. */
    const struct log_stretch *stretches;
    size_t stretch_count;
};

#define LOG_FILTER_ALL \
    ((struct log_filter){.block = SELECTOR_ALL, .thread = SELECTOR_ALL, .until = UINT64_MAX})

static inline bool log_filter_has_time(const struct log_filter *filter, uint64_t microseconds)
{
    return (microseconds != TIME_UNKNOWN || !filter->since) && microseconds >= filter->since &&
           microseconds <= filter->until;
}

/* Whether the filter picks kernels, launches or blocks. If so, a focus will not do, since the last
 * line that matches can be anywhere in the log. */
static inline bool log_filter_picks_lines(const struct log_filter *filter)
{
    return filter->kernels || filter->launches.count || !selector_matches_all(&filter->block);
}

/* A filter in use. It caches which kernel names pass, because matching globs would cost more than
 * all other work on a line. */
struct matcher {
    struct log_filter filter;
    bool by_block, by_thread;
    struct buffer launch; /* With `is_one_launch`, its id as in a tag, and a space. */
    struct kernel_match {
        struct buffer kernel;
        bool passes;
    } cache[MATCHER_CACHE_SIZE];
};

/* The filter, narrowed to one launch of one process. A NUL must follow the kernel's name. */
struct log_filter log_filter_of_launch(struct log_filter filter, const struct log_process *process,
                                       const struct log_id *id);

/* The first piece from `piece` on that the filter's stretches allow in a log, or UINT64_MAX. */
uint64_t log_filter_next_piece(const struct log_filter *filter, uint64_t place, uint64_t piece);

void matcher_set(struct matcher *matcher, const struct log_filter *filter);
void matcher_free(struct matcher *matcher);

/* A quick test of a line as our writer makes them: true only if it is output of another launch
 * than `matcher->launch`. */
bool matcher_rules_out(const struct matcher *matcher, struct span line);

bool matcher_passes(struct matcher *matcher, const struct log_entry *entry);
bool matcher_needs_notes(const struct matcher *matcher, const struct member_index *index);
bool matcher_needs_member(struct matcher *matcher, const struct member_index *index,
                          uint64_t shift);

/* The launches at the end of a long log, which are all that `last` needs to read: for each kernel a
 * range of launch numbers, in the form of member_index.kernels. */
struct focus {
    size_t size;
    char kernels[MEMBER_KERNELS_LIMIT];
};

/* A log gets a focus only if it is more than FOCUS_RATIO times as long as the wanted tail. */
enum { FOCUS_RATIO = 4 };

/* A focus on every launch that has a part in the last `lines` lines of the members from `begin` on.
 * The caller frees it. NULL if a focus would spare little reading, or if the index has gaps. */
struct focus *focus_on_tail(struct file_cache *cache, uint64_t begin, uint64_t lines);

/* Adds a launch to the focus. False if its list of kernels is full. */
bool focus_add(struct focus *focus, const struct log_id *id);

/* Whether an entry must be read. Output lines, and `launch` and `end` notes, must if their launch
 * is in `focus`. All other notes must always. */
bool focus_needs_entry(const struct focus *focus, const struct log_entry *entry);

/* Which of a member's entries must be read. Only FOCUS_SOME leaves the question to
 * focus_needs_entry(). A NULL `focus` needs all. */
enum focus_share { FOCUS_ALL, FOCUS_SOME, FOCUS_NONE };
enum focus_share focus_share_of(const struct focus *focus, const struct member_index *index);

/* The lines of the members from `begin` on that must be read for `focus`, or for NULL. */
uint64_t focus_count_lines(const struct focus *focus, struct file_cache *cache, uint64_t begin);

#endif

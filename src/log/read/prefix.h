/* Takes off what launchers, CI services, grep and `show` put before each line of a job's output. */
#ifndef CUSCRIBE_LOG_READ_PREFIX_H
#define CUSCRIBE_LOG_READ_PREFIX_H

#include "process.h"

/* What a line's prefixes say. A form is one kind of prefix, such as `3: `, and a set of forms has a
 * bit for each row of `forms` in prefix.c. */
struct prefix {
    int rank;         /* Or LOG_NO_RANK. */
    int local_rank;   /* torchrun's, behind another launcher's `rank`; or LOG_NO_RANK. */
    struct span name; /* Of a file, pod, container or CI job; may be empty. */
    uint32_t forms;   /* The forms that were taken. */
    bool is_tight;    /* Text follows directly where some versions of a launcher put a space. */
};

#define PREFIX_NONE ((struct prefix){LOG_NO_RANK, LOG_NO_RANK, .name = {"", 0}})
#define PREFIX_ALL_FORMS UINT32_MAX

/* The forms that no kernel is likely to print, unlike `3: `; and the forms that give a rank. */
uint32_t prefix_sure_forms(void);
uint32_t prefix_rank_forms(void);

/* Takes any of `forms` off the front of `line`. With `is_tight`, the space that some versions of
 * a launcher put after the prefix stays in `line`. */
struct prefix prefix_take(struct span *line, uint32_t forms, bool is_tight);

/* Reads all that stands before a tag or a note. False if some of it is no prefix, such as host
 * output that lacked its newline. */
bool prefix_parse(struct span lead, struct prefix *prefix);

/* Takes off GitLab's prefix for the rest of a line that it has split. False if there is none. */
bool prefix_take_continuation(struct span *line);

#endif

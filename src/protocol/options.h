/* The capture options. One table drives flags, variables, help, manual and completions. */
#ifndef CUSCRIBE_OPTIONS_H
#define CUSCRIBE_OPTIONS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/flag.h"
#include "base/range.h"
#include "buffer_spec.h"
#include "selector.h"

/* ECHO_AUTO becomes ECHO_TERMINAL on a terminal. That mode is tagged, except for lines that several
 * threads build together, and for lines with colours or carriage returns. */
enum echo_mode { ECHO_AUTO, ECHO_PLAIN, ECHO_TAGGED, ECHO_OFF, ECHO_TERMINAL };

static inline bool echo_has_tags(enum echo_mode mode)
{
    return mode == ECHO_TAGGED || mode == ECHO_TERMINAL;
}

enum echo_stream { ECHO_TO_STDOUT, ECHO_TO_STDERR };
enum engine { ENGINE_AUTO, ENGINE_FIFO };
enum on_full { ON_FULL_WAIT, ON_FULL_DROP };

/* Holds no pointers: the shim hands it to the recorder through shared memory. */
struct options {
    char dir[PATH_MAX];
    char name[NAME_MAX + 1];
    enum echo_mode echo;
    enum echo_stream echo_to;
    enum engine engine;
    uint64_t ring_size; /* 64K to 4G; the ring takes the largest power of two that fits. */
    uint64_t fifo_size;
    bool sync;
    enum on_full on_full;
    char kernel[1024];        /* Globs; empty for all. */
    char launch[1024];        /* --launch as it was given; empty for all. */
    char launch_kernel[1024]; /* The KERNEL part of `launch`; empty for all. */
    struct ranges launch_numbers;
    char stop_at[1024]; /* A pattern, or empty. */
    bool exact;
    struct selector block;
    struct selector thread;
    uint64_t max_size; /* 0 for none. */
    bool blame;
    bool quiet;
    struct buffer_specs buffers; /* Of --print-arg, and then of --watch. */
};

#define OPTIONS_DIR_VARIABLE "CUSCRIBE_DIR"
#define OPTIONS_DEFAULT_DIR "cuscribe-logs"

extern const struct flag capture_flags[];

/* Sets the defaults, and then applies the CUSCRIBE_ variables; an empty one counts as unset. A bad
 * value gets one warning on stderr and the default. `dir` is made absolute. */
void options_from_environment(struct options *options);

/* Whether --block or --thread has the GPU leave calls out, and count them in its own memory. */
bool options_filter_on_device(const struct options *options);

/* Returns NULL if `text` is a valid value for the flag, or else a description of the
 * valid values. */
const char *options_check(const struct flag *flag, const char *text);

/* The value for the flag's variable, given that the command line has `text` for it: `text` itself,
 * or for a flag that repeats, all its values so far. NULL if memory ran out. */
const char *options_gather(const struct flag *flag, const char *text);

#endif

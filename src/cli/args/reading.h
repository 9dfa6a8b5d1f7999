/* What all verbs that read logs share: the filter flags, opening the logs and the output, and the
 * closing warnings and exit status. */
#ifndef CUSCRIBE_CLI_ARGS_READING_H
#define CUSCRIBE_CLI_ARGS_READING_H

#include "args.h"
#include "cli/render/json.h"
#include "cli/render/text.h"

#define READING_OPERANDS "[LOG|DIR|-]..."

/* A verb's own flags take letters, or ids from FLAG_OWN on. */
enum { FLAG_JSON = FLAG_LONG_ONLY, FLAG_COLOR, FLAG_SHARED, FLAG_OWN = FLAG_SHARED + 16 };

#define JSON_FLAG(text)                               \
    {                                                 \
        .id = FLAG_JSON, .name = "json", .help = text \
    }
#define COLOR_FLAG                                                                   \
    {                                                                                \
        .id = FLAG_COLOR, .name = "color", .value = "auto|always|never",             \
        .help = "When to use colour; auto is on a terminal, unless NO_COLOR is set." \
    }
#define BLOCK_FLAG                                                                        \
    {                                                                                     \
        .id = 'b', .name = "block", .value = "X[,Y[,Z]]",                                 \
        .help = "Only these blocks. Each part is N, N-M, N- or *, and one left out is *." \
    }

extern const struct flag launch_flags[]; /* --kernel and --launch. */
extern const struct flag line_flags[];   /* --block, --thread, --since, --until and --grep. */
extern const struct flag input_flags[];  /* --rank and --run. */

struct reading {
    const char *output_path; /* The file that --output names, or NULL for stdout. */
    FILE *out;               /* Where the verb prints. reading_open() sets it. */
    struct json json;        /* Writes to `out`. */
    bool wants_json;
    struct log_inputs inputs;
    struct filter filter;
    struct pattern pattern;
    struct log_reader *logs;
    const char *kernel_flag; /* The value of --kernel; a later --launch KERNEL#N overrides it. */
    /* --launch last: reading_open() narrows `filter` to the launch that printed last. */
    bool wants_last;
    struct buffer last_kernel;
    bool needs_latest_run; /* Exit with EXIT_FINDING if a folder's latest run has left no log. */
    /* The verb left the logs' ends unread, so it cannot call a log unfinished. */
    bool stopped_early;
};

#define READING_DEFAULTS ((struct reading){.filter = FILTER_ALL})

/* Parses shared flags up to the verb's next own flag, and returns that flag's id. Returns 0 after
 * the last flag. */
int reading_next_flag(struct reading *reading);

/* Parses `optarg` as a value of --launch. */
void reading_parse_launch(struct reading *reading);

/* Returns the first operand, which is not a log, and leaves the others as the inputs. */
const char *reading_take_operand(struct reading *reading);

/* Opens the logs and sets `out`, or exits. */
struct log_reader *reading_open(struct reading *reading);

/* Returns `result`. If an analysis returned NULL, explains errno and exits. */
void *need_result(void *result) __attribute__((returns_nonnull));

/* Frees the result of an analysis, or exits if the analysis had failed. */
void free_result(struct query *result);

/* Warns on stderr of each run that lacks the logs of some ranks, and returns whether any does. */
bool reading_warn_of_missing_ranks(const struct reading *reading);

/* Warns on stderr of each incomplete log or job. Returns EXIT_FINDING if a log is damaged, or else
 * 0. Exits if `result` holds an error, since the logs were then not read to their end. */
int reading_warn(const struct reading *reading, const struct query *result);

/* Frees `result`, which may be NULL, warns if no line passed the filters, and closes the logs.
 * Returns EXIT_USAGE if a log could not be read, and else `status`, which `needs_latest_run` can
 * raise from 0 to EXIT_FINDING. */
int reading_close(struct reading *reading, struct query *result, int status);

#endif

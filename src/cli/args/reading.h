/* The flags, inputs and ending that all reading verbs share. */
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
extern const struct flag line_flags[];   /* Block, thread, time and text. */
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
    const char *kernel_flag; /* The value of --kernel, which a later --launch KERNEL#N outranks. */
    bool wants_last; /* Opening the logs narrows the filter to the launch that printed last. */
    struct buffer last_kernel;
    bool needs_latest_run; /* It is a finding if a folder's latest run has left no log. */
    bool stopped_early;    /* The verb did not need the rest of the logs. */
};

#define READING_DEFAULTS ((struct reading){.filter = FILTER_ALL})

/* Deals with shared flags, and returns the id of the verb's next own one. 0 after the last. */
int reading_next_flag(struct reading *reading);

/* Takes the flag just read as --launch. */
void reading_take_launch(struct reading *reading);

/* Takes the first operand away from the inputs, and returns it. */
const char *reading_take_operand(struct reading *reading);

/* Opens the inputs, or exits. */
struct log_reader *reading_open(struct reading *reading);

/* The result of an analysis. If there is none, says why and exits. */
void *need_result(void *result) __attribute__((returns_nonnull));

/* Frees the result of an analysis, or exits if the analysis had failed. */
void free_result(struct query *result);

/* Tells on stderr which logs are not complete. Returns EXIT_FINDING if one is damaged, or 0.
 * Exits if the analysis failed, since the logs were then not read to their end. */
int reading_warn(const struct reading *reading, const struct query *result);

/* Frees the result, if any, and closes the logs. Returns `status`, unless something failed. */
int reading_close(struct reading *reading, struct query *result, int status);

#endif

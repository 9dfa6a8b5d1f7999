/* Lines, notes, processes and sets of blocks, for people. */
#ifndef CUSCRIBE_CLI_RENDER_TEXT_H
#define CUSCRIBE_CLI_RENDER_TEXT_H

#include "base/words.h"
#include "output.h"
#include "query/grid.h"
#include "query/query.h"

enum style { STYLE_PLAIN, STYLE_DIM, STYLE_BOLD, STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_NAME };

/* Null for `auto`. False if it is none of `auto`, `always` and `never`. */
bool color_set(const char *when);
bool color_is_on(void);

/* The escape sequence that starts a style, or "" with colour off. */
const char *style(enum style style);

void print_styled(FILE *out, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For printf's `%.*s`. */
#define FIELD_ARGS(note, key) SPAN_ARGS(log_field(note, key))

/* As the log has it. `repeats` may be NULL. */
void print_line(FILE *out, const struct log_entry *line, const struct repeats *repeats,
                bool with_time);

/* A note's value, with its quotes, spaces and newlines. Other controls stay escaped. Each further
 * line is indented, and with an `indent` of 0 follows a space instead. */
void print_readable(FILE *out, struct span value, int indent);

void print_id(FILE *out, const struct log_id *id); /* KERNEL#N */
void print_label(FILE *out,
                 const struct log_process *process); /* `rank3: `, unless the log is alone. */
void print_process(FILE *out,
                   const struct log_process *process); /* PATH (rank 1, pid 4711 on node3) */

/* ` grid(..) block(..) device N stream N`, as far as the note has them. */
void print_launch_shape(FILE *out, const struct log_entry *note);

/* One indented line for each of the first few failures. */
void print_failures(FILE *out, const struct notes *failures);

/* `b(0-612,0,0) b(614-999,0,0)` */
void print_block_set(FILE *out, const struct block_set *set, const struct grid *grid);

/* `warps 0-1,3`, from a bit for each. */
void print_warps(FILE *out, uint64_t warps);

/* `0-127,0,0`, as --block and --thread take it, or `?`. */
struct words words_extent(const struct extent *extent);

#endif

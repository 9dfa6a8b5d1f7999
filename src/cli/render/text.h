/* Text for people: colours, and the printed forms of lines, notes, processes and sets of blocks. */
#ifndef CUSCRIBE_CLI_RENDER_TEXT_H
#define CUSCRIBE_CLI_RENDER_TEXT_H

#include "base/words.h"
#include "output.h"
#include "query/grid.h"
#include "query/query.h"

enum style { STYLE_PLAIN, STYLE_DIM, STYLE_BOLD, STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_NAME };

/* `when` is a value of --color, or NULL for "auto". Returns false for an invalid value. */
bool color_set(const char *when);
bool color_is_on(void);

/* The escape sequence that starts a style, or "" with colour off. */
const char *style(enum style style);

void print_styled(FILE *out, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A note's field, as the two arguments that printf's `%.*s` takes. */
#define FIELD_ARGS(note, key) SPAN_ARGS(log_field(note, key))

/* Prints a line with its tag, in the log's format. `repeats` is the count and extent of a folded
 * line, or NULL. */
void print_line(FILE *out, const struct log_entry *line, const struct repeats *repeats,
                bool with_time);

/* Prints a note's value with the escapes for quotes, spaces and newlines undone; other control
 * characters stay escaped. A newline is followed by `indent` spaces, or becomes one space if
 * `indent` is 0. */
void print_readable(FILE *out, struct span value, int indent);

void print_id(FILE *out, const struct log_id *id); /* Prints `KERNEL#N`. */
/* Prints a prefix such as `rank3: `, or nothing if only one log is read. */
void print_label(FILE *out, const struct log_process *process);
/* Prints `PATH (rank 1, pid 4711 on node3)`. */
void print_process(FILE *out, const struct log_process *process);

/* Prints ` grid(..) block(..) device N stream N`, leaving out the fields that `note` lacks. */
void print_launch_shape(FILE *out, const struct log_entry *note);

/* Prints each GPU error, and the first few failed launches and loads. */
void print_failures(FILE *out, const struct notes *failures);

/* Prints ranges of blocks, such as `b(0-612,0,0) b(614-999,0,0)`. */
void print_block_set(FILE *out, const struct block_set *set, const struct grid *grid);

/* Prints the set bits of `warps`, such as `warps 0-1,3`. */
void print_warps(FILE *out, uint64_t warps);

/* An extent as --block and --thread take it, such as `0-127,0,0`; or `?` if it is unknown. */
struct words words_extent(const struct extent *extent);

#endif

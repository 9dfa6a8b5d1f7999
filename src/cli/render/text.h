/* Lines, notes, processes and sets of blocks, for people. */
#ifndef CUSCRIBE_CLI_RENDER_TEXT_H
#define CUSCRIBE_CLI_RENDER_TEXT_H

#include "output.h"
#include "query/grid.h"
#include "query/query.h"

/* For printf's `%.*s`. */
#define FIELD_ARGS(note, key) SPAN_ARGS(log_field(note, key))

/* As the log has it. `repeats` may be NULL. */
void print_line(const struct log_entry *line, const struct repeats *repeats, bool with_time);

/* A note's value, with its quotes, spaces and newlines. Other controls stay escaped. Each further
 * line is indented, and with an `indent` of 0 follows a space instead. */
void print_readable(struct span value, int indent);

void print_id(const struct log_id *id);                /* KERNEL#N */
void print_label(const struct log_process *process);   /* `rank3: `, unless the log is alone. */
void print_process(const struct log_process *process); /* PATH (rank 1, pid 4711 on node3) */

/* ` grid(..) block(..) device N stream N`, as far as the note has them. */
void print_launch_shape(const struct log_entry *note);

/* One indented line for each of the first few failures. */
void print_failures(const struct notes *failures);

/* `b(0-612,0,0) b(614-999,0,0)` */
void print_block_set(const struct block_set *set, const struct grid *grid);

/* `warps 0-1,3`, from a bit for each. */
void print_warps(uint64_t warps);

/* `0-127,0,0`, as --block and --thread take it, or `?`. */
struct words words_extent(const struct extent *extent);

#endif

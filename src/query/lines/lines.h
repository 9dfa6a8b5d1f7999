/* Output lines in another order than the log's: sorted, or with repeats folded. */
#ifndef CUSCRIBE_QUERY_LINES_LINES_H
#define CUSCRIBE_QUERY_LINES_LINES_H

#include "query/grid.h"
#include "query/query.h"

/* lines_sort() puts all lines into the query's sorter, and lines_add() one. They sort by process,
 * launch, block and thread, and a thread's lines keep their order. Processes sort by rank if
 * `by_rank`, and else by their logs' places. Lines with no thread sort by their text
 * if `by_text`. */
void lines_sort(struct query *query, bool by_rank, bool by_text);
void lines_add(struct query *query, const struct log_record *record, bool by_rank, bool by_text);

/* Returns the number of the launch that printed the latest line, and puts its kernel's name into
 * `kernel`. With no line, it returns 0 and leaves `kernel` alone. */
uint64_t lines_last_launch(struct query *query, struct buffer *kernel);

/* Turns a key and value of lines_add() back into `line`, with `whole` and `id.text` empty. Returns
 * the process's rank or place, and leaves in `key` what follows the thread. */
uint64_t lines_unpack(struct span *key, struct span value, struct log_entry *line);

/* Folds the lines of a launch that have the same text into one group, and emits the groups in the
 * order first seen. A zeroed struct with `query`, `emit` and `context` set is ready for use. */
struct fold {
    struct query *query;
    void (*emit)(void *context, const struct log_record *first, const struct repeats *repeats);
    void *context;
    struct table groups;
    STAILQ_HEAD(, fold_group) by_age;
    size_t memory;
};

void fold_add(struct fold *fold, const struct log_record *record);

/* Emits every group that `fold` still holds, and frees the fold's memory. */
void fold_flush(struct fold *fold);

#endif

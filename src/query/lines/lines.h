/* Output lines in another order than the log's: sorted, or with repeats folded. */
#ifndef CUSCRIBE_QUERY_LINES_LINES_H
#define CUSCRIBE_QUERY_LINES_LINES_H

#include "query/grid.h"
#include "query/query.h"

/* Puts all lines into the query's sorter, by process, launch, block and thread. A thread's lines
 * keep their order. Processes go by rank or by place. Lines with no thread go `by_text`, or keep
 * their order too. */
void lines_sort(struct query *query, bool by_rank, bool by_text);
void lines_add(struct query *query, const struct log_record *record, bool by_rank, bool by_text);

/* The number of the launch with the latest line. `kernel` gets its name, unless there is no line.
 */
uint64_t lines_last_launch(struct query *query, struct buffer *kernel);

/* Takes apart a key and value from that sorter, leaving `whole` and `id.text` empty. Returns the
 * rank or place, and leaves in `key` what follows the thread. */
uint64_t lines_unpack(struct span *key, struct span value, struct log_entry *line);

/* Gathers the lines of a launch that say the same, and passes them on in the order first seen. A
 * zeroed struct with the first three members set is ready for use. */
struct fold {
    struct query *query;
    void (*emit)(void *context, const struct log_record *first, const struct repeats *repeats);
    void *context;
    struct table groups;
    struct fold_group *oldest, *newest;
    size_t memory;
};

void fold_add(struct fold *fold, const struct log_record *record);

/* Passes on all that is held, and releases its memory. */
void fold_flush(struct fold *fold);

#endif

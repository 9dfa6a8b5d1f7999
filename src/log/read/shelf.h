/* The texts of recently inflated members, for passes that go over the same part of a log. Where
 * launches interleave, a pass for each would inflate the same members again. */
#ifndef CUSCRIBE_LOG_READ_SHELF_H
#define CUSCRIBE_LOG_READ_SHELF_H

#include "base/table.h"

/* A zeroed struct is empty. A member goes by its log's place, and by where it starts. */
struct shelf {
    struct table texts;
    size_t bytes;
};

/* Empty if the shelf lacks the member. Valid until the shelf changes. */
struct span shelf_get(const struct shelf *shelf, size_t place, uint64_t at);

/* Keeps a copy of `text`, if memory allows. A full shelf is emptied first. */
void shelf_put(struct shelf *shelf, size_t place, uint64_t at, struct span text);

void shelf_free(struct shelf *shelf);

#endif

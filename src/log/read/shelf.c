#include "shelf.h"

#include <stdlib.h>

enum { SHELF_SIZE = 6 << 20, ENTRY_OVERHEAD = 64 };

struct shelved_text {
    size_t size;
    char bytes[];
};

static uint64_t key_of(size_t place, uint64_t at)
{
    return table_hash(&at, sizeof at, place);
}

struct span shelf_get(const struct shelf *shelf, size_t place, uint64_t at)
{
    const struct shelved_text *text = table_get(&shelf->texts, key_of(place, at));
    return text ? (struct span){text->bytes, text->size} : span_of("");
}

void shelf_put(struct shelf *shelf, size_t place, uint64_t at, struct span text)
{
    if (!text.size || text.size > SHELF_SIZE)
        return;
    if (shelf->bytes + text.size > SHELF_SIZE)
        shelf_free(shelf);
    struct shelved_text *kept = malloc(sizeof *kept + text.size);
    if (!kept || !table_put(&shelf->texts, key_of(place, at), kept)) {
        free(kept);
        return;
    }
    kept->size = text.size;
    memcpy(kept->bytes, text.data, text.size);
    shelf->bytes += text.size + ENTRY_OVERHEAD;
}

void shelf_free(struct shelf *shelf)
{
    table_free(&shelf->texts, free);
    shelf->bytes = 0;
}

/* A binary heap in the caller's array of pointers, least first. */
#ifndef CUSCRIBE_HEAP_H
#define CUSCRIBE_HEAP_H

#include <stdbool.h>
#include <stddef.h>

struct heap {
    void **items;
    size_t count;
    bool (*precedes)(const void *a, const void *b);
};

/* `heap->items` must have room for one more item. */
void heap_push(struct heap *heap, void *item);

/* Restores the order after the first item has changed or, if `remove`, takes that item out. */
void heap_update_first(struct heap *heap, bool remove);

#endif

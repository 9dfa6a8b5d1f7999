/* A growable array of any type. A zeroed vector is empty. The macros evaluate `vector` more than
 * once. */
#ifndef CUSCRIBE_VECTOR_H
#define CUSCRIBE_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* `failed` is set when an allocation fails, and stays set, so callers can test once, at the end. */
#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
        bool failed;     \
    }

/* Returns `items`, moved to a larger allocation if that was needed and could be had. */
void *vector_grow(void *items, size_t item_size, size_t needed, size_t *capacity, bool *failed);

/* Whether there now is room for `extra` more items. */
#define vector_reserve(vector, extra)                                                     \
    ((vector)->capacity - (vector)->count >= (extra) ||                                   \
     ((vector)->items =                                                                   \
          vector_grow((vector)->items, sizeof(__typeof__(*(vector)->items)),              \
                      (vector)->count + (extra), &(vector)->capacity, &(vector)->failed), \
      (vector)->capacity - (vector)->count >= (extra)))

/* Appends the item, which may be a compound literal. False if memory ran out. */
#define vector_push(vector, ...)               \
    vector_result(vector_reserve(vector, 1) && \
                  ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

/* Lets a caller ignore vector_push()'s result without a warning from the compiler. */
static inline bool vector_result(bool is_pushed)
{
    return is_pushed;
}

/* Declares `each` as a pointer to every item in turn. The loop must not push. */
#define VECTOR_EACH(each, vector)                              \
    for (__typeof__(*(vector)->items) *each = (vector)->items; \
         each && each < (vector)->items + (vector)->count; each++)

#define vector_free(vector) (free((vector)->items), (void)(*(vector) = (__typeof__(*(vector))){0}))

#endif

/* Arrays and their elements, for people and in JSON. */
#ifndef CUSCRIBE_CLI_RENDER_ARRAY_H
#define CUSCRIBE_CLI_RENDER_ARRAY_H

#include "base/words.h"
#include "json.h"
#include "query/values/tile.h"

enum array_view { VIEW_AUTO, VIEW_TABLE, VIEW_MAP };

bool array_view_parse(const char *name, enum array_view *view);

/* The last axis runs across, and all others down. */
void print_array(FILE *out, const struct tile *tile, enum array_view view);

struct words words_value(long double value, bool is_integer); /* A real has six digits at most. */
struct words words_exact(long double value, bool is_integer);
struct words words_shape(const struct shape *shape);             /* 32x32 */
struct words words_element_place(const struct element *element); /* idx(3,12), or t(5,0,0) */

/* `3,12`: the first `axes` parts of the index at a position, with blocks and threads by number. */
struct words words_position(const struct shape *shape, uint64_t position, uint32_t axes);

/* null unless `known`; NaN and the infinities are strings. */
void json_value(struct json *json, const char *key, long double value, bool known, bool is_integer);

/* Adds `index` and `thread`, of which one is null. */
void json_element_place(struct json *json, const struct element *element);

#endif

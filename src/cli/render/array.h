/* Arrays and their elements, for people and in JSON. */
#ifndef CUSCRIBE_CLI_RENDER_ARRAY_H
#define CUSCRIBE_CLI_RENDER_ARRAY_H

#include "base/words.h"
#include "json.h"
#include "query/values/tile.h"

enum array_view { VIEW_AUTO, VIEW_TABLE, VIEW_MAP };

bool array_view_parse(const char *name, enum array_view *view);

/* Prints the array as a table or a heat map. Its last axis runs across, and all others down. */
void print_array(FILE *out, const struct tile *tile, enum array_view view);

/* A real number is rounded to six digits. */
struct words words_value(long double value, bool is_integer);
/* A real number gets as many digits as it takes to read back the same double. */
struct words words_exact(long double value, bool is_integer);
struct words words_shape(const struct shape *shape); /* Such as `32x32`. */
/* `idx(3,12)` for an element with an index, `t(5,0,0)` for one that is known by its thread, or
 * both. */
struct words words_location(const struct location *location);

/* Prints a space and the block, if that is known. */
void print_block(FILE *out, const struct location *location);

/* The index of the element at row-major `position`, such as `3,12`, cut to its first `axes`
 * parts. */
struct words words_position(const struct shape *shape, uint64_t position, uint32_t axes);

/* Writes null unless `known`. NaN and the infinities become strings, since JSON has no such
 * numbers. */
void json_value(struct json *json, const char *key, long double value, bool known, bool is_integer);

/* Adds the members `index` and `thread` to the open object, each null if it plays no part. */
void json_location(struct json *json, const struct location *location);

#endif

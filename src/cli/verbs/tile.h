/* What the report takes from `cuscribe tile`. */
#ifndef CUSCRIBE_CLI_VERBS_TILE_H
#define CUSCRIBE_CLI_VERBS_TILE_H

#include "cli/render/json.h"
#include "query/values/tile.h"

void tile_json(struct json *json, const char *key, const struct tile *tile, bool is_first_nan);

/* Adds the members of one row of `tile`'s list of arrays to the open object. */
void tile_json_array(struct json *json, const struct array_row *row);

#endif

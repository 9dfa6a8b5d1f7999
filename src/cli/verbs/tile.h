/* What the report takes from `cuscribe tile`. */
#ifndef CUSCRIBE_CLI_VERBS_TILE_H
#define CUSCRIBE_CLI_VERBS_TILE_H

#include "query/values/tile.h"

void tile_json(const char *key, const struct tile *tile, bool is_first_nan);

/* Adds members to an open object. */
void tile_json_array(const struct array_row *row);

#endif

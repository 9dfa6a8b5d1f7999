/* What the report takes from `cuscribe map`. */
#ifndef CUSCRIBE_CLI_VERBS_MAP_H
#define CUSCRIBE_CLI_VERBS_MAP_H

#include "cli/render/json.h"
#include "query/lines/map.h"

void map_json(struct json *json, const char *key, const struct map *map);

#endif

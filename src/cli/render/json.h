/* Writes JSON on stdout, minding the commas. `key` is NULL outside an object.
 * Nothing else may print until the outermost bracket is closed. */
#ifndef CUSCRIBE_CLI_RENDER_JSON_H
#define CUSCRIBE_CLI_RENDER_JSON_H

#include <stdio.h>

#include "query/grid.h"
#include "query/query.h"

/* Set `out`, and leave the rest zeroed. */
struct json {
    FILE *out;
    bool follows_value; /* The next value needs a comma before it. */
    unsigned depth;

    /* Text that is not yet written to `out`: a stdio call for each token would dominate the cost.
     */
    size_t pending_size;
    char pending[4096];
};

/* `bracket` is `{` or `[`, and then `}` or `]`. Closing the outermost ends the line. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_literal(struct json *json, const char *key, const char *literal);
void json_null(struct json *json, const char *key);
void json_number(struct json *json, const char *key, uint64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_seconds(struct json *json, const char *key, uint64_t microseconds);

/* These write null for what is not known, or empty. */
void json_known(struct json *json, const char *key, uint64_t value, bool known);
void json_triple(struct json *json, const char *key, const uint32_t value[3], bool known);
void json_triple_as_text(struct json *json, const char *key, const uint32_t value[3],
                         bool known); /* "1,2,3" */
void json_string(struct json *json, const char *key, const char *value);
void json_name(struct json *json, const char *key, struct span name);

/* Any bytes, or those that a log's text stands for. False if some were not UTF-8, and so U+FFFD. */
bool json_bytes(struct json *json, const char *key, struct span bytes);
bool json_text(struct json *json, const char *key, struct span text);

/* These add members to an open object. */
void json_id(struct json *json, const struct log_id *id);
void json_process(struct json *json, const struct log_process *process);
void json_note(struct json *json, const struct log_entry *note);
void json_line(struct json *json, const struct log_entry *line);
void json_repeats(struct json *json, const struct repeats *repeats);

/* Opens an object, with the log's path, rank and pid. */
void json_open_log(struct json *json, const struct log_process *process);

void json_line_object(struct json *json, const char *key,
                      const struct log_entry *line); /* NULL gives null. */
void json_notes(struct json *json, const char *key, const struct notes *notes);
void json_extent(struct json *json, const char *key, const struct extent *extent);
void json_warps(struct json *json, const char *key, uint32_t warps); /* From a bit for each. */
void json_block_set(struct json *json, const char *key, const struct block_set *set,
                    const struct grid *grid);

/* Starts a new line before the next value. */
void json_break(struct json *json);

#endif

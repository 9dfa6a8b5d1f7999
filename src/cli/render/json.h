/* A streaming JSON writer, and the JSON forms of a log's entries. In every function, `key` is the
 * member's name, or NULL for a value that is not in an object. */
#ifndef CUSCRIBE_CLI_RENDER_JSON_H
#define CUSCRIBE_CLI_RENDER_JSON_H

#include <stdio.h>

#include "query/grid.h"
#include "query/query.h"

/* A writer is ready once `out` is set and the rest is zeroed. Nothing else may print to `out` while
 * a bracket is open, or it would overtake `pending`. */
struct json {
    FILE *out;
    bool follows_value; /* The next value needs a comma before it. */
    unsigned depth;

    /* Text that is not yet written to `out`: a stdio call for each token would dominate the cost.
     */
    size_t pending_size;
    char pending[4096];
};

/* json_open() takes `{` or `[`, and json_close() `}` or `]`. Closing the outermost bracket ends the
 * line, and writes the pending text. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_literal(struct json *json, const char *key, const char *literal);
void json_null(struct json *json, const char *key);
void json_number(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_seconds(struct json *json, const char *key, uint64_t microseconds);

/* These five write null if `known` is false or the text is empty. json_name() also takes "?" for
 * unknown. */
void json_known(struct json *json, const char *key, uint64_t value, bool known);
void json_triple(struct json *json, const char *key, const uint32_t value[3], bool known);
/* Writes the string "1,2,3". */
void json_triple_as_text(struct json *json, const char *key, const uint32_t value[3], bool known);
void json_string(struct json *json, const char *key, const char *value);
void json_name(struct json *json, const char *key, struct span name);

/* json_bytes() writes raw bytes as a string; json_text() first undoes a log's \xNN escapes. Both
 * return false if invalid UTF-8 had to be replaced with U+FFFD. */
bool json_bytes(struct json *json, const char *key, struct span bytes);
bool json_text(struct json *json, const char *key, struct span text);

/* These five add members to an object that the caller has opened. */
void json_id(struct json *json, const struct log_id *id);
void json_process(struct json *json, const struct log_process *process);
void json_note(struct json *json, const struct log_entry *note);
void json_line(struct json *json, const struct log_entry *line);
void json_repeats(struct json *json, const struct repeats *repeats);

/* Opens an object, with the log's path, rank and pid. */
void json_open_log(struct json *json, const struct log_process *process);

/* Writes a line as an object, or null if `line` is NULL. */
void json_line_object(struct json *json, const char *key, const struct log_entry *line);
void json_notes(struct json *json, const char *key, const struct notes *notes);
void json_extent(struct json *json, const char *key, const struct extent *extent);
/* Writes the numbers of the bits that are set in `warps`. */
void json_warps(struct json *json, const char *key, uint32_t warps);
void json_block_set(struct json *json, const char *key, const struct block_set *set,
                    const struct grid *grid);

/* Starts a new line before the next value. */
void json_break(struct json *json);

#endif

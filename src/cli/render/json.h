/* Writes JSON on stdout, minding the commas. `key` is NULL outside an object.
 * Nothing else may print until the outermost bracket is closed. */
#ifndef CUSCRIBE_CLI_RENDER_JSON_H
#define CUSCRIBE_CLI_RENDER_JSON_H

#include "query/grid.h"
#include "query/query.h"

/* `bracket` is `{` or `[`, and then `}` or `]`. Closing the outermost ends the line. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

void json_literal(const char *key, const char *literal);
void json_null(const char *key);
void json_number(const char *key, uint64_t value);
void json_bool(const char *key, bool value);
void json_seconds(const char *key, uint64_t microseconds);

/* These write null for what is not known, or empty. */
void json_known(const char *key, uint64_t value, bool known);
void json_triple(const char *key, const uint32_t value[3], bool known);
void json_triple_as_text(const char *key, const uint32_t value[3], bool known); /* "1,2,3" */
void json_string(const char *key, const char *value);
void json_name(const char *key, struct span name);

/* Any bytes, or those that a log's text stands for. False if some were not UTF-8, and so U+FFFD. */
bool json_bytes(const char *key, struct span bytes);
bool json_text(const char *key, struct span text);

/* These add members to an open object. */
void json_id(const struct log_id *id);
void json_process(const struct log_process *process);
void json_note(const struct log_entry *note);
void json_line(const struct log_entry *line);
void json_repeats(const struct repeats *repeats);

/* Opens an object, with the log's path, rank and pid. */
void json_open_log(const struct log_process *process);

void json_line_object(const char *key, const struct log_entry *line); /* NULL gives null. */
void json_notes(const char *key, const struct notes *notes);
void json_extent(const char *key, const struct extent *extent);
void json_warps(const char *key, uint32_t warps); /* From a bit for each. */
void json_block_set(const char *key, const struct block_set *set, const struct grid *grid);

/* Starts a new line before the next value. */
void json_break(void);

#endif

/* What `last` shows of the last lines of a launch's blocks and warps. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_BLOCKS_H
#define CUSCRIBE_CLI_VERBS_LAST_BLOCKS_H

#include "query/postmortem/last.h"

struct view {
    struct last *last;
    bool all, each;
};

void print_blocks(const struct view *view, struct recent_launch *launch);
void json_blocks(const struct view *view, struct recent_launch *launch);

void print_last_line(int indent, const struct last_line *line, const struct kept *launch);
void json_last_line(const char *key, const struct last_line *line, const struct kept *launch);

#endif

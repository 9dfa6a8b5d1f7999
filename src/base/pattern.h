/* Matches printed text as `grep -E` does. */
#ifndef CUSCRIBE_BASE_PATTERN_H
#define CUSCRIBE_BASE_PATTERN_H

#include <regex.h>

#include "span.h"

/* The caller sets the first four fields, zeroes the rest, and calls pattern_compile(). */
struct pattern {
    const char *source;
    bool fixed, ignore_case, invert; /* As grep's -F, -i and -v. */

    /* The literal strings that every match must contain. Looking for them first spares most calls
     * of regexec(). */
    struct buffer required;
    bool is_literal;       /* A text that has `required` matches, so regexec() is not needed. */
    struct buffer lowered; /* Under `ignore_case`, the text in lower case. */
    regex_t regex;
    struct buffer last_text; /* What regexec() was last given, and its answer. */
    bool last_matched;
    bool failed; /* Memory ran out, so an answer may have been wrong. */
    char problem[128];
};

/* Returns NULL, or what is wrong with `pattern->source`. */
const char *pattern_compile(struct pattern *pattern);

bool pattern_matches(struct pattern *pattern, struct span text);

/* A string that every matching text contains, so that a reader can skip lines with memmem(). It is
 * empty if the pattern has no such string. */
struct span pattern_needle(const struct pattern *pattern);

void pattern_free(struct pattern *pattern);

#endif

/* What the reading verbs share when they write for people. */
#ifndef CUSCRIBE_CLI_RENDER_OUTPUT_H
#define CUSCRIBE_CLI_RENDER_OUTPUT_H

#include <inttypes.h>
#include <stdio.h>

#include "base/span.h"
#include "base/words.h"

enum style { STYLE_PLAIN, STYLE_DIM, STYLE_BOLD, STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_NAME };

/* Null for `auto`. False if it is none of `auto`, `always` and `never`. */
bool output_set_color(const char *when);
bool output_has_color(void);

/* The escape sequence that starts a style, or "" with colour off. */
const char *style(enum style style);

void print_styled(enum style style, const char *format, ...) __attribute__((format(printf, 2, 3)));
void print_span(struct span text);

/* Exits if output was lost. */
void output_flush(void);

/* The buffer's content. Exits if it ran out of memory. */
struct span need_span(const struct buffer *buffer);

#endif

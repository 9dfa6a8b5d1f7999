/* Where a verb's results and messages go. On a terminal they share the screen with a progress line,
 * which is erased before either is written. */
#ifndef CUSCRIBE_CLI_RENDER_OUTPUT_H
#define CUSCRIBE_CLI_RENDER_OUTPUT_H

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/span.h"
#include "log/read/reader.h"

enum { EXIT_FINDING = 1, EXIT_USAGE = 2 };

/* Returns the stream for results, which leads to file descriptor 1. The first call starts the
 * progress line, if `with_progress` is set and stderr is a terminal. */
FILE *output_start(bool with_progress);

/* The stream to use in place of stderr once output_start() has been called. */
FILE *output_messages(void);

/* As warnx() and errx(EXIT_USAGE), but through output_messages(). */
void output_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void output_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* print_span() and output_flush() exit if a write to `out` has failed. */
void print_span(FILE *out, struct span text);
void output_flush(FILE *out);

/* The buffer's content. Exits if the buffer ran out of memory. */
struct span need_span(const struct buffer *buffer);

/* The counters that the progress line shows, for the log reader to update. */
struct log_progress *progress_counters(void);

/* Has the progress line show `stage` in place of "reading". The string is not copied. */
void progress_stage(const char *stage);

/* Whether `fd` is a terminal that understands colours and cursor movement. */
bool terminal_takes_escapes(int fd);

/* False unless stdout is a terminal that knows its size. */
bool terminal_size(struct winsize *size);

#endif

/* A line on the terminal that shows how far a slow reading verb has got. */
#ifndef CUSCRIBE_CLI_RENDER_PROGRESS_H
#define CUSCRIBE_CLI_RENDER_PROGRESS_H

#include "log/read/reader.h"

/* For log_inputs. If stderr is a terminal, the first call replaces `stdout` and `stderr` with
 * streams that erase the line before they write, so it must come before any output. */
struct log_progress *progress_start(bool may_show);

/* Names what is being done, in place of the number of the pass. The text must last. */
void progress_stage(const char *stage);

#endif

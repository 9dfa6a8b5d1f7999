/* The report's sections on printed arrays. A frame is one print of an array, at one launch and
 * step; the page's slider runs over the frames. */
#ifndef CUSCRIBE_CLI_REPORT_ARRAYS_H
#define CUSCRIBE_CLI_REPORT_ARRAYS_H

#include "page.h"
#include "query/values/tile.h"

/* `nan` is what tile_read() gave for a request with `first_nan`; frames near that NaN are
 * preferred. */
void write_arrays(struct page *page, struct log_reader *logs, const struct filter *filter,
                  const struct tile *nan);

#endif

/* The report's sections on printed arrays. A frame is one print of an array, at one launch and
 * step; the page's slider runs over the frames. */
#ifndef CUSCRIBE_CLI_REPORT_ARRAYS_H
#define CUSCRIBE_CLI_REPORT_ARRAYS_H

#include "page.h"
#include "sample.h"

/* Writes the first NaN, the list of arrays and their frames. */
void write_arrays(struct page *page, struct sample *sample);

#endif

/* Turns the records of our kernels for --print-arg and --watch (include/buffers.h) into lines. */
#ifndef CUSCRIBE_RECORDER_DRAIN_BUFFER_LINES_H
#define CUSCRIBE_RECORDER_DRAIN_BUFFER_LINES_H

#include "ring_reader.h"
#include "sink.h"

void buffer_lines_describe(struct sink *sink, const struct event_buffer *event);

/* The id of the record's bracket; 0 if the record is damaged. */
uint32_t buffer_lines_bracket(const struct ring_record *record);

/* `site` is from the record's description. `launch` is the bracket's, or NULL if unknown. Returns
 * false if the record makes no sense, and so counts as lost. */
bool buffer_lines_add(struct sink *sink, uint64_t site, const struct ring_record *record,
                      struct launch *launch, uint64_t microseconds);

#endif

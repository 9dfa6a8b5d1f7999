/* The recorder's part in `run --core`: it asks the driver to dump a hang, and moves any dump beside
 * the log. */
#ifndef CUSCRIBE_RECORDER_CORES_H
#define CUSCRIBE_RECORDER_CORES_H

#include "environment/core_files.h"
#include "pipeline.h"

struct cores {
    struct core_request request;
    bool has_requested; /* The driver has been asked to dump a hang. */
    bool has_dump;
};

/* Asks for a dump once one launch has blocked the application for the time that --core-after
 * gives. */
void cores_watch(struct cores *cores, struct pipeline *pipeline, uint64_t stalled_for);

/* Once the application is gone: notes the dump, if there is one. */
void cores_note(struct cores *cores, struct pipeline *pipeline);

/* Once the log is closed: renames the dump after the log, and frees `request`. */
void cores_finish(struct cores *cores, const char *log);

#endif

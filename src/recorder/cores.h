/* The recorder's part in `run --core`: it calls for a hang's dump, and files a dump by the log. */
#ifndef CUSCRIBE_RECORDER_CORES_H
#define CUSCRIBE_RECORDER_CORES_H

#include "environment/core_files.h"
#include "pipeline.h"

struct cores {
    struct core_request request;
    bool has_called; /* For the dump of a hang. */
    bool has_dump;
};

/* Calls for a dump if a launch has held the application up for as long as was requested. */
void cores_watch(struct cores *cores, struct pipeline *pipeline, uint64_t stalled_for);

/* Once the application is gone: notes the dump, if there is one. */
void cores_note(struct cores *cores, struct pipeline *pipeline);

/* Once the log is closed: gives the dump the log's name, and frees the request. */
void cores_finish(struct cores *cores, const char *log);

#endif

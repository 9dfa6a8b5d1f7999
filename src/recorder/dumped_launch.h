/* Finds the launch or graph node that a core dump blames. Only the recorder knows every node of a
 * graph, and its grid ids. */
#ifndef CUSCRIBE_RECORDER_DUMPED_LAUNCH_H
#define CUSCRIBE_RECORDER_DUMPED_LAUNCH_H

#include "pipeline.h"

/* Writes a `dumped` note, if just one launch in flight fits the dump at `path`. The application has
 * died, and its rings have been drained. */
void note_dumped_launch(struct pipeline *pipeline, const char *path, bool is_of_hang);

#endif

/* After a fault under --blame, finds the printf calls whose %s led outside the GPU's memory. */
#ifndef CUSCRIBE_BAD_STRINGS_H
#define CUSCRIBE_BAD_STRINGS_H

#include "drain.h"

/* Call this while the application is alive, since it reads the application's memory map. */
void note_bad_strings(struct drain *drain, const struct event_error *error);

#endif

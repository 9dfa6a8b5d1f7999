/* What the library does about the front for the driver; see cli/run/front.h. */
#ifndef CUSCRIBE_SHIM_FRONT_H
#define CUSCRIBE_SHIM_FRONT_H

#include "shim/loader.h"

/* The front's constructor. */
EXPORT void cuscribe_front_loaded(void);

#endif

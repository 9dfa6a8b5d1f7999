/* Tells the recorder which instruction faulted, where the driver has let that be known. */
#ifndef CUSCRIBE_SHIM_PROGRESS_FAULT_SITE_H
#define CUSCRIBE_SHIM_PROGRESS_FAULT_SITE_H

#include "shim/context/contexts.h"

/* Call just before posting the EVENT_ERROR for `result`. Makes no driver call that a fault could
 * fail. */
void fault_site_post(const struct cuda_context *context, CUresult result);

#endif

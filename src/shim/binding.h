/* Ties a grafted unit to a context's ring, which its code must be before it runs there. */
#ifndef CUSCRIBE_BINDING_H
#define CUSCRIBE_BINDING_H

#include "contexts.h"
#include "units.h"

/* Binds on first use. If it gives false, the unit's calls in this context are only counted. */
bool binding_ensure(struct context *context, struct unit *unit);

/* Binds the kernel's unit, or each that may be it. False as above. */
bool binding_ensure_kernel(struct context *context, struct kernel kernel);

/* For kernels that we cannot see, which may come from any library in use. */
void bindings_ensure_used(struct context *context);

/* Before the driver unloads the unit, and after. */
void bindings_before_unload(const struct unit *unit);
void bindings_after_unload(const struct unit *unit);

/* Reports the calls of units that could not be bound. Blocks, so the GPU should be idle. */
void bindings_count_unbound(struct context *context);

/* The caller holds the setup lock. */
void bindings_free(struct context *context);

#endif

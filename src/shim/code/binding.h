/*
 * Ties a grafted unit to a context's ring, which its code must be before it runs there. A
 * one-thread kernel does that. Until it is known to have run, it is queued ahead of the
 * application's launches in their own streams, so that nothing waits for a busy GPU and nothing
 * runs unbound.
 */
#ifndef CUSCRIBE_SHIM_CODE_BINDING_H
#define CUSCRIBE_SHIM_CODE_BINDING_H

#include "modules.h"
#include "shim/context/streams.h"

/* If it gives false, the unit's calls in this context are only counted. */
bool binding_ensure(struct cuda_context *context, struct loaded_module *module);

/* For the kernel's unit, or each that may be it. False as above. */
bool binding_ensure_kernel(struct cuda_context *context, struct kernel_info kernel);

/* For kernels that we cannot see, which may come from any library in use. */
void bindings_ensure_used(struct cuda_context *context);

/* Before any launch in a stream of this context or of a green one in it. `stream` may be NULL. */
void bindings_queue(struct cuda_context *context, CUstream handle, struct stream_state *stream);

/* For code that may be launched past our hooks: has our own stream bind it too. */
void bindings_queue_in_own_stream(struct cuda_context *context, uint64_t timeout);

/* Before the unit is ended and unloaded, and once the driver has unloaded it. */
void bindings_before_unload(const struct loaded_module *module);
void bindings_after_unload(const struct loaded_module *module);

/* Reports the calls that units made while unbound, or that it would have had to block for that. */
void bindings_count_unbound(struct cuda_context *context, bool may_block);

void bindings_free(struct cuda_context *context);

#endif

/*
 * Binding tells a grafted module where a context's ring is, which the module must know before it
 * runs there. A one-thread bind kernel does that. Until that kernel is known to have run, it is
 * queued ahead of the application's launches in their own streams, so that nothing waits for a busy
 * GPU and nothing runs unbound.
 */
#ifndef CUSCRIBE_SHIM_CODE_BINDING_H
#define CUSCRIBE_SHIM_CODE_BINDING_H

#include "modules.h"
#include "shim/context/streams.h"

/* Makes a pending binding of `module` in `context`, unless there is one. After false, the module's
 * printf calls in that context are only counted. */
bool binding_ensure(struct cuda_context *context, struct loaded_module *module);

/* binding_ensure() for the kernel's module or, if that is a guess, for each library that has the
 * kernel's name. */
bool binding_ensure_kernel(struct cuda_context *context, struct kernel_info kernel);

/* binding_ensure() for every grafted library from which a kernel has been taken, since a kernel
 * that we cannot see may come from any. */
void bindings_ensure_used(struct cuda_context *context);

/* Queues the pending bind kernels in `handle`, ahead of a launch there. `context` may be green, and
 * `stream` may be NULL. */
void bindings_queue(struct cuda_context *context, CUstream handle, struct stream_state *stream);

/* Queues the pending bind kernels in our own stream, for code that may be launched past our hooks,
 * and waits up to `timeout` for them. */
void bindings_queue_in_own_stream(struct cuda_context *context, uint64_t timeout);

/* bindings_before_unload() reports the printf calls that `module` made while unbound, so call it
 * before module_end() and the unload. bindings_after_unload() frees the module's bindings, once the
 * driver has unloaded it. */
void bindings_before_unload(const struct loaded_module *module);
void bindings_after_unload(const struct loaded_module *module);

/* Tells the recorder how many printf calls the context's modules made while unbound. If reading
 * that count would block, and `may_block` is false, the log notes missed output instead. */
void bindings_count_unbound(struct cuda_context *context, bool may_block);

void bindings_free(struct cuda_context *context);

#endif

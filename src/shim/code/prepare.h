/* Decides what the driver gets in place of an image that the application loads, and tries that out
 * while the original can still take its place. */
#ifndef CUSCRIBE_SHIM_CODE_PREPARE_H
#define CUSCRIBE_SHIM_CODE_PREPARE_H

#include "image/fatbin.h"
#include "modules.h"
#include "shim/cuda/linker.h"

struct load_request {
    struct image image; /* The application's own. */
    struct jit_options options;
    struct cuda_context *context; /* The current context, or NULL. */
    bool is_library;
};

/* Fills in `module`. If its `printing` is then PRINTS_TO_RING, its `image` is to be loaded. Returns
 * why code that can print is left on the FIFO, or NULL. */
const char *prepare_module(const struct load_request *request, struct loaded_module *module);

/* `handle` is what the driver made of the module's grafted image, and the application has not seen
 * it yet. If the driver refuses any of that code, trial_passes() unloads `handle` and returns
 * false. */
bool trial_passes(const struct load_request *request, const struct loaded_module *module,
                  void *handle);

#endif

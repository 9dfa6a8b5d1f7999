/* Decides what the driver gets in place of an image that the application loads. */
#ifndef CUSCRIBE_SHIM_CODE_PREPARE_H
#define CUSCRIBE_SHIM_CODE_PREPARE_H

#include "image/fatbin.h"
#include "modules.h"
#include "shim/cuda/linker.h"

struct load_request {
    struct image image; /* As the application gave it. */
    struct jit_options options;
    struct cuda_context *context; /* The current one, or NULL. */
    bool is_library;
};

/* Fills in the unit. If its `printing` is then PRINTS_TO_RING, its `image` is to be loaded. Returns
 * why code that can print is left on the FIFO, or NULL. */
const char *prepare_module(const struct load_request *request, struct loaded_module *module);

/* Takes the module or library that the driver made of the unit's image, before the application has
 * seen it. If the driver refuses any of the grafted code, this unloads it and returns false. */
bool trial_passes(const struct load_request *request, const struct loaded_module *module,
                  void *handle);

#endif

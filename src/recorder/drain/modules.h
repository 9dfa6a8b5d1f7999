/* The grafted modules that a context has loaded: turns code addresses into kernels and lines. */
#ifndef CUSCRIBE_MODULES_H
#define CUSCRIBE_MODULES_H

#include <stddef.h>

#include "events.h"
#include "recorder/ledger/kernels.h"
#include "ring.h"

/* A zeroed struct is ready for use. */
struct modules {
    struct table by_id;
    struct table places;
};

void modules_add(struct modules *modules, const struct event_module *event, const char *tail,
                 size_t size);

/* Takes a marker with MARKER_OF_FUNCTION. */
void modules_locate(struct modules *modules, uint64_t ticket, uint64_t address);

void modules_remove(struct modules *modules, uint32_t module);
void modules_free(struct modules *modules);

/* The id of the kernel that was running, or 0 if the description does not prove one. */
uint64_t modules_kernel_of(const struct modules *modules, const struct description *description);

/* The module whose code has this return address, or 0. */
uint32_t modules_holding(const struct modules *modules, uint64_t site);

/* The call's FILE:LINE, which lasts until modules_free(), or NULL. */
const char *modules_place_of(struct modules *modules, const struct description *description);

#endif

/* The printf call sites of one ring. Each format is parsed once, and the context's grafted modules
 * turn a site's addresses into its kernel and FILE:LINE. */
#ifndef CUSCRIBE_RECORDER_DRAIN_SITES_H
#define CUSCRIBE_RECORDER_DRAIN_SITES_H

#include <stddef.h>

#include "events.h"
#include "recorder/ledger/kernels.h"
#include "recorder/output/render.h"
#include "ring.h"
#include "ring_reader.h"

/* The grafted modules that a context has loaded. */
struct modules {
    struct table by_id;
    struct table locations;
};

void modules_add(struct modules *modules, const struct event_module *event, const char *tail,
                 size_t size);

/* Records a function's address, from a marker that has MARKER_OF_FUNCTION in its `key`. */
void modules_locate(struct modules *modules, uint64_t key, uint64_t address);

void modules_remove(struct modules *modules, uint32_t module);

/* The id of the module whose code contains the return address `site`, or 0. */
uint32_t modules_holding(const struct modules *modules, uint64_t site);

/* Whether the description's `site` lies in our vprintf. */
bool modules_is_in_tap(const struct modules *modules, const struct description *description);

/* The FILE:LINE of the call, valid until sites_free(); NULL if unknown. */
const char *modules_location_of(struct modules *modules, const struct description *description);

/* A zeroed struct with its `kernels` set is ready for use. */
struct sites {
    struct kernels *kernels;
    struct modules modules;
    struct site *slots[SITE_SLOTS];
    struct table by_key;
    size_t unfiled_bytes;
};

/* The slow path of sites_find(). */
struct site *sites_find_described(struct sites *sites, const struct ring_record *record);

/* NULL if the record's site has not been added, or its description was destroyed. */
static inline struct site *sites_find(struct sites *sites, const struct ring_record *record)
{
    return record->description ? sites_find_described(sites, record) : sites->slots[record->slot];
}

/* Adds the site of a record that has a description, after its module was added. NULL if memory ran
 * out. */
struct site *sites_add(struct sites *sites, const struct ring_record *record);

/* Sites whose formats are built at run time pile up, so sites_prune() frees them, except those that
 * it finds, or once found, in `slots`: later records may name only the slot. Call output_render()
 * first, since batches point to sites. */
bool sites_need_pruning(const struct sites *sites);
void sites_prune(struct sites *sites);

void sites_free(struct sites *sites);

#endif

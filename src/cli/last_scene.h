/* How a process stood when its log ended, and which launches deserve a look at each block. */
#ifndef CUSCRIBE_LAST_SCENE_H
#define CUSCRIBE_LAST_SCENE_H

#include "block_set.h"
#include "last_asserts.h"

enum { RECENT_LAUNCHES = 64 };

struct recent_launch {
    struct buffer id_text;
    struct grid grid;
    uint64_t heard; /* Orders launches by their latest line or note. */
    bool printed, ended, in_flight, asserted;
    size_t view; /* Its place among the launches that are shown, from 1; or 0. */
};

/* A zeroed struct has seen nothing. */
struct scene {
    uint64_t latest; /* The time of the latest entry. */
    bool died;
    struct buffer failures;
    struct buffer in_flight; /* Those at the first error, or else the last reported. */
    bool in_flight_is_final, within_report;
    struct asserts asserts;

    struct recent_launch launches[RECENT_LAUNCHES];
    size_t launch_count, latest_found;
    uint64_t clock;
};

void scene_add(struct scene *scene, const struct log_entry *entry);

/* NULL if it is not among the recent ones. */
struct recent_launch *scene_find(struct scene *scene, struct span id);

/* Numbers the views: the launch that printed last, and then those that never ended well. */
void scene_choose(struct scene *scene, size_t most);

void scene_free(void *scene);

#endif

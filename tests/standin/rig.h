/* One ring with the device function at one end and the reader at the other, and no driver. */
#ifndef CUSCRIBE_RIG_H
#define CUSCRIBE_RIG_H

#include "printf/format.h"
#include "recorder/drain/ring_reader.h"
#include "warp.h"

#define UNUSED __attribute__((unused))

enum { RIG_MODULE = 7, RIG_GRID = 3, RIG_ENTRY = 0x5000, RIG_SITE = 0x5040 };

#define RIG_TIMEOUT UINT64_C(5000000000)

struct rig_site {
    struct description description;
    struct format *format;
};

struct rig {
    struct tap_state state;
    struct ring_counters counters;
    struct ring_reader reader;
    struct rig_site sites[SITE_SLOTS];
    uint64_t heartbeat;
    uint64_t records;
    uint64_t described_records;
    uint64_t delivered; /* Calls, as are the next two. */
    uint64_t cut;
    uint64_t undescribed; /* They named a slot that no record had filed. */

    /* The newest record, and what described it. */
    struct ring_record record;
    struct description description;
};

struct rig *rig_new(uint32_t ring_size);
void rig_free(struct rig *rig);

/* The first warp of a block of 32 threads, which the caller may change before it runs it. */
struct warp rig_warp(struct rig *rig, uint32_t lanes, void (*body)(void *argument), void *argument);

/* For lanes: printf, from RIG_SITE or from another call site. */
int device_printf(const char *format, ...);
int device_printf_at(uint64_t site, const char *format, ...);

/* Appends the text of one record's calls. False if there is no finished record. */
bool rig_take(struct rig *rig, struct buffer *text);

/* Gives back the room of what was taken, and shows a sign of life. */
void rig_release(struct rig *rig);

/* Takes all that is finished, and gives the room back. */
void rig_drain(struct rig *rig, struct buffer *text);

uint64_t rig_lost(const struct rig *rig, enum loss why);
uint64_t rig_filtered(const struct rig *rig);

/* Makes the device keep only blocks (axes 0 to 2) or threads (3 to 5) in a range. */
void rig_filter(struct rig *rig, unsigned axis, uint32_t low, uint32_t high);

static inline char *rig_data(const struct rig *rig)
{
    return (char *)rig->reader.control + RING_DATA_OFFSET;
}

#endif

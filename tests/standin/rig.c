#include "rig.h"

#include <stdlib.h>

#include "pack.h"

static const uint64_t SALT = 0x8f3a61c45b27d90e;

void rig_release(struct rig *rig)
{
    ring_release(&rig->reader);
    __atomic_store_n(&rig->reader.control->heartbeat, ++rig->heartbeat, __ATOMIC_RELAXED);
}

struct rig *rig_new(uint32_t ring_size)
{
    struct rig *rig = calloc(1, sizeof *rig);
    void *control = calloc(1, RING_DATA_OFFSET + ring_size);
    if (!rig || !control)
        abort();
    rig->state = (struct tap_state){.control = (uintptr_t)control,
                                    .counters = (uintptr_t)&rig->counters,
                                    .salt = SALT,
                                    .timeout = RIG_TIMEOUT,
                                    .mask = ring_size - 1,
                                    .module = RIG_MODULE,
                                    .entry_distance = ENTRY_DISTANCE};
    memset(rig->state.high, 0xff, sizeof rig->state.high);
    ring_reader_init(&rig->reader, control, ring_size, SALT);
    rig_release(rig);
    return rig;
}

void rig_free(struct rig *rig)
{
    for (size_t slot = 0; slot < SITE_SLOTS; slot++)
        if (rig->sites[slot].format)
            format_free(rig->sites[slot].format);
    free(rig->reader.control);
    ring_reader_free(&rig->reader);
    free(rig);
}

struct warp rig_warp(struct rig *rig, uint32_t lanes, void (*body)(void *argument), void *argument)
{
    return (struct warp){.body = body,
                         .argument = argument,
                         .state = &rig->state,
                         .grid_id = RIG_GRID,
                         .entry = RIG_ENTRY,
                         .width = WARP_SIZE,
                         .height = 1,
                         .lanes = lanes};
}

int device_printf(const char *format, ...)
{
    uint64_t packed[MOST_PACKED_WORDS];
    PACK_ARGUMENTS(packed, format);
    return __cuscribe_vprintf(format, packed, RIG_SITE);
}

int device_printf_at(uint64_t site, const char *format, ...)
{
    uint64_t packed[MOST_PACKED_WORDS];
    PACK_ARGUMENTS(packed, format);
    return __cuscribe_vprintf(format, packed, site);
}

static void render(struct rig *rig, const struct format *format, uint32_t calls,
                   struct buffer *text)
{
    const struct ring_record *record = &rig->record;
    struct buffer payload = {0};
    for (uint32_t call = 0; call < calls; call++) {
        buffer_clear(&payload);
        for (uint32_t word = 0; word < record->words; word++)
            buffer_append(&payload, &record->payload[word * calls + call], sizeof(uint64_t));
        rig->cut += format_render(format, buffer_string(&payload), payload.size, text);
    }
    buffer_free(&payload);
    rig->delivered += calls;
}

bool rig_take(struct rig *rig, struct buffer *text)
{
    struct ring_record record;
    uint32_t size = ring_next(&rig->reader, &record);
    if (!size)
        return false;
    ring_pass(&rig->reader, &record, size);
    rig->record = record;
    rig->records++;
    struct rig_site *filed = &rig->sites[record.slot];
    struct rig_site site = *filed;
    if (record.description) {
        rig->described_records++;
        site.description = *record.description;
        site.format = format_new((const char *)(record.description + 1), record.format_size);
    }
    rig->description = site.description;
    uint32_t calls = (uint32_t)__builtin_popcount(record.lanes);
    if (site.format)
        render(rig, site.format, calls, text);
    else
        rig->undescribed += calls;

    if (record.description && record.files_slot && !filed->format)
        *filed = site;
    else if (record.description)
        format_free(site.format);
    return true;
}

void rig_drain(struct rig *rig, struct buffer *text)
{
    while (rig_take(rig, text))
        ;
    rig_release(rig);
}

uint64_t rig_lost(const struct rig *rig, enum loss why)
{
    uint64_t calls = 0;
    for (size_t slot = 0; slot <= LOSS_SLOTS; slot++)
        calls += rig->reader.control->losses[slot].calls[why] >> COUNT_CHECK_BITS;
    return calls;
}

uint64_t rig_filtered(const struct rig *rig)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < FILTER_COUNTERS; i++)
        calls += rig->counters.filtered[i];
    return calls;
}

void rig_filter(struct rig *rig, unsigned axis, uint32_t low, uint32_t high)
{
    rig->state.filters = 1;
    rig->state.low[axis] = low;
    rig->state.high[axis] = high;
}

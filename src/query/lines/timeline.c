#include "timeline.h"

static void combine(void *earlier, const void *later)
{
    struct launch_slice *slice = earlier;
    const struct launch_slice *part = later;
    if (part->lines && (!slice->lines || part->first < slice->first))
        slice->first = part->first;
    if (part->last > slice->last)
        slice->last = part->last;
    if (part->lines && (!slice->lines || part->first_run < slice->first_run))
        slice->first_run = part->first_run;
    if (part->last_run > slice->last_run)
        slice->last_run = part->last_run;
    slice->lines += part->lines;
    slice->bytes += part->bytes;
    if (part->stream[0]) {
        slice->device = part->device;
        memcpy(slice->stream, part->stream, sizeof slice->stream);
    }
    if (part->has_shape || (part->grid[0] && !slice->has_shape)) {
        slice->has_shape = part->has_shape;
        memcpy(slice->grid, part->grid, sizeof slice->grid);
        memcpy(slice->block, part->block, sizeof slice->block);
    }
}

static void read_launch_note(struct launch_slice *part, const struct log_entry *note)
{
    if (log_parse_triple(log_field(note, KEY_GRID), part->grid))
        part->has_shape = log_parse_triple(log_field(note, KEY_BLOCK), part->block);
    else
        memset(part->grid, 0, sizeof part->grid);
    part->device = (uint32_t)log_field_number(note, KEY_DEVICE);
    snprintf(part->stream, sizeof part->stream, "%.*s", SPAN_ARGS(log_field(note, KEY_STREAM)));
}

struct launch_slice *timeline_slice(struct query *query, const struct log_record *record,
                                    uint64_t hash)
{
    size_t place = record->process->place;
    struct launch_slice *slice = tally_find(&query->tally, hash + place);
    if (slice)
        return slice;
    query->tally.value_size = sizeof(struct launch_slice);
    query->tally.combine = combine;
    key_start_launch(&query->key, place, &record->entry.id);
    return tally_add(&query->tally, hash + place, query_span(query, &query->key));
}

void timeline_add(struct query *query, const struct log_record *record)
{
    const struct log_entry *entry = &record->entry;
    struct launch_slice part = {0};
    if (entry->note == NOTE_LAUNCH)
        read_launch_note(&part, entry);
    else if (!entry->note)
        part = (struct launch_slice){
            .lines = 1, .first = entry->microseconds, .last = entry->microseconds};
    if (!entry->id.number || !(part.lines || part.has_shape || part.grid[0] || part.stream[0]))
        return;
    struct launch_slice *slice = timeline_slice(query, record, timeline_hash(&entry->id));
    if (slice)
        combine(slice, &part);
}

const struct launch_slice *timeline_next(struct query *query, uint64_t *place, struct log_id *id)
{
    struct span key;
    const struct launch_slice *slice;
    do
        slice = tally_next(&query->tally, &key);
    while (slice && !slice->lines);
    if (slice) {
        *place = key_take_number(&key);
        key_take_id(&key, id);
    }
    return slice;
}

#include "filter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/table.h"

struct log_filter log_filter_of_launch(struct log_filter filter, const struct log_process *process,
                                       const struct log_id *id)
{
    filter.process = process;
    filter.kernels = id->kernel.data;
    filter.launches = (struct ranges){1, {{id->number, id->number}}};
    return filter;
}

uint64_t log_filter_next_piece(const struct log_filter *filter, uint64_t place, uint64_t piece)
{
    if (!filter->stretches)
        return piece;
    size_t low = 0;
    for (size_t high = filter->stretch_count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct log_stretch *stretch = &filter->stretches[middle];
        if (stretch->place != place ? stretch->place < place : stretch->last < piece)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == filter->stretch_count || filter->stretches[low].place != place)
        return UINT64_MAX;
    return filter->stretches[low].first > piece ? filter->stretches[low].first : piece;
}

void matcher_free(struct matcher *matcher)
{
    for (size_t i = 0; i < MATCHER_CACHE_SIZE; i++)
        buffer_free(&matcher->cache[i].kernel);
    buffer_free(&matcher->launch);
}

void matcher_set(struct matcher *matcher, const struct log_filter *filter)
{
    matcher_free(matcher);
    matcher->filter = *filter;
    matcher->by_block = !selector_matches_all(&filter->block);
    matcher->by_thread = !selector_matches_all(&filter->thread);
    if (filter->is_one_launch)
        buffer_printf(&matcher->launch, "%s#%" PRIu64 " ", filter->kernels,
                      filter->launches.ranges[0].low);
}

bool matcher_rules_out(const struct matcher *matcher, struct span line)
{
    const struct buffer *launch = &matcher->launch;
    bool has_time = line.size && line.data[0] >= '0' && line.data[0] <= '9';
    const char *space = has_time ? memchr(line.data, ' ', line.size) : NULL;
    return space && (size_t)(line.data + line.size - space) > launch->size &&
           memcmp(space + 1, launch->data, launch->size) != 0;
}

static bool kernel_passes(struct matcher *matcher, struct span kernel)
{
    const char *globs = matcher->filter.kernels;
    if (!globs)
        return true;
    struct kernel_match *match = &matcher->cache[span_hash(kernel, 0) % MATCHER_CACHE_SIZE];
    if (!span_equal(kernel, span_of_buffer(&match->kernel))) {
        buffer_clear(&match->kernel);
        buffer_append(&match->kernel, kernel.data, kernel.size);
        /* The exact name passes too, since one such as `operator[]` does not match itself as a
         * glob. */
        match->passes =
            span_is(kernel, globs) || selector_matches_kernel(globs, buffer_string(&match->kernel));
    }
    return match->passes;
}

static bool launch_passes(struct matcher *matcher, struct span kernel, uint64_t first,
                          uint64_t last)
{
    return ranges_overlap(&matcher->filter.launches, first, last) && kernel_passes(matcher, kernel);
}

bool matcher_passes(struct matcher *matcher, const struct log_entry *entry)
{
    const struct log_filter *filter = &matcher->filter;
    const struct log_id *id = &entry->id;
    if (entry->note)
        return !id->number || launch_passes(matcher, id->kernel, id->number, id->number);
    return log_filter_has_time(filter, entry->microseconds) &&
           (!matcher->by_block ||
            (entry->has_block && selector_matches(&filter->block, entry->block))) &&
           (!matcher->by_thread ||
            (entry->has_thread && selector_matches(&filter->thread, entry->thread))) &&
           launch_passes(matcher, id->kernel, id->number, id->number);
}

bool matcher_needs_notes(const struct matcher *matcher, const struct member_index *index)
{
    return index->flags & MEMBER_OTHER_NOTES ||
           (index->flags & MEMBER_LAUNCH_NOTES && !matcher->filter.skip_launch_notes);
}

bool matcher_needs_member(struct matcher *matcher, const struct member_index *index, uint64_t shift)
{
    const struct log_filter *filter = &matcher->filter;
    if (index->flags & (MEMBER_OTHER_NOTES | MEMBER_UNLISTED))
        return true;
    bool in_time =
        index->latest + shift >= filter->since && index->earliest + shift <= filter->until;
    if (!in_time && !matcher_needs_notes(matcher, index))
        return false;
    struct span list = index->kernels;
    for (struct member_kernel kernel; member_take_kernel(&list, &kernel);)
        if (launch_passes(matcher, kernel.name, kernel.first, kernel.last))
            return true;
    return !index->kernels.size;
}

bool focus_add(struct focus *focus, const struct log_id *id)
{
    return member_list_launch(focus->kernels, &focus->size, id);
}

static bool add_member(struct focus *focus, const struct member_index *index)
{
    struct span list = index->kernels;
    for (struct member_kernel kernel; member_take_kernel(&list, &kernel);)
        if (!focus_add(focus, &(struct log_id){.kernel = kernel.name, .number = kernel.first}) ||
            !focus_add(focus, &(struct log_id){.kernel = kernel.name, .number = kernel.last}))
            return false;
    return !(index->flags & MEMBER_UNLISTED);
}

/* Adds to the focus the launches of each member that reaches past line `first`. Returns the number
 * of lines in all members, or 0 on failure. */
static uint64_t walk(struct file_cache *cache, uint64_t at, uint64_t first, struct focus *focus)
{
    uint64_t lines = 0;
    for (struct member_index index; at < cache->end; at += index.size) {
        enum member_reading reading = cache_read_header(cache, at, &index);
        if (reading == MEMBER_FOREIGN)
            return 0;
        if (reading == MEMBER_SHORT || index.size > cache->end - at)
            break;
        lines += index.lines;
        if (lines > first && !add_member(focus, &index))
            return 0;
    }
    return lines;
}

struct focus *focus_on_tail(struct file_cache *cache, uint64_t begin, uint64_t lines)
{
    struct focus *focus = calloc(1, sizeof *focus);
    uint64_t all = focus ? walk(cache, begin, UINT64_MAX, focus) : 0;
    if (all > FOCUS_RATIO * lines && walk(cache, begin, all - lines, focus))
        return focus;
    free(focus);
    return NULL;
}

static bool overlaps(const struct focus *focus, struct member_kernel launches)
{
    struct span list = {focus->kernels, focus->size};
    for (struct member_kernel kernel; member_take_kernel(&list, &kernel);)
        if (span_equal(kernel.name, launches.name))
            return launches.first <= kernel.last && launches.last >= kernel.first;
    return false;
}

static bool needs_member(const struct focus *focus, const struct member_index *index)
{
    struct span list = index->kernels;
    for (struct member_kernel kernel; member_take_kernel(&list, &kernel);)
        if (overlaps(focus, kernel))
            return true;
    return index->flags & (MEMBER_OTHER_NOTES | MEMBER_UNLISTED);
}

/* The focus has one range for each kernel, so it holds whatever lies between two of its launches.
 */
static bool covers_member(const struct focus *focus, const struct member_index *index)
{
    struct span list = index->kernels;
    for (struct member_kernel kernel; member_take_kernel(&list, &kernel);)
        if (!overlaps(focus, (struct member_kernel){kernel.name, kernel.first, kernel.first}) ||
            !overlaps(focus, (struct member_kernel){kernel.name, kernel.last, kernel.last}))
            return false;
    return !(index->flags & MEMBER_UNLISTED);
}

enum focus_share focus_share_of(const struct focus *focus, const struct member_index *index)
{
    if (focus && !needs_member(focus, index))
        return FOCUS_NONE;
    return !focus || covers_member(focus, index) ? FOCUS_ALL : FOCUS_SOME;
}

uint64_t focus_count_lines(const struct focus *focus, struct file_cache *cache, uint64_t begin)
{
    uint64_t lines = 0;
    struct member_index index;
    for (uint64_t at = begin;
         at < cache->end && cache_read_header(cache, at, &index) == MEMBER_VALID; at += index.size)
        lines += focus_share_of(focus, &index) != FOCUS_NONE ? index.lines : 0;
    return lines;
}

bool focus_needs_entry(const struct focus *focus, const struct log_entry *entry)
{
    const struct log_id *id = &entry->id;
    return (entry->note && entry->note != NOTE_LAUNCH && entry->note != NOTE_END) ||
           overlaps(focus, (struct member_kernel){id->kernel, id->number, id->number});
}

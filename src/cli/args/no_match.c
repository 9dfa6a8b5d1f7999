#include "no_match.h"

#include "base/nearest.h"
#include "cli/render/output.h"

static struct query *start_pass(struct log_reader *logs, const struct filter *filter)
{
    struct query *query = query_new(sizeof *query, logs, filter);
    if (!query)
        output_fail("out of memory");
    return query;
}

static void end_pass(struct query *query)
{
    if (query_free(query))
        output_fail("out of memory");
}

static bool has_line(struct log_reader *logs, const struct filter *filter)
{
    struct query *query = start_pass(logs, filter);
    bool found = query_next_line(query);
    end_pass(query);
    return found;
}

static void suggest_kernel(struct log_reader *logs, const char *globs)
{
    enum { RECENT_KERNELS = 4096 };
    uint64_t offered[RECENT_KERNELS] = {0}; /* Their hashes, to spare most lines a comparison. */
    struct nearest nearest = {.wanted = span_of(globs)};
    struct query *query = start_pass(logs, &FILTER_ALL);
    for (const struct log_record *line; (line = query_next_line(query));) {
        struct span kernel = line->entry.id.kernel;
        uint64_t hash = span_hash(kernel, 0);
        if (offered[hash % RECENT_KERNELS] != hash && !span_is(kernel, "?"))
            nearest_offer(&nearest, kernel);
        offered[hash % RECENT_KERNELS] = hash;
    }
    end_pass(query);
    if (nearest.name.size)
        output_warn("no kernel that printed matches '%s'; the nearest is '%s'", globs,
                    buffer_string(&nearest.name));
    else
        output_warn("no kernel matches '%s': no line here names its kernel", globs);
    buffer_free(&nearest.name);
}

static void suggest_launch(struct log_reader *logs, const struct filter *of_kernels)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    struct query *query = start_pass(logs, of_kernels);
    for (const struct log_record *line; (line = query_next_line(query));) {
        uint64_t number = line->entry.id.number;
        lowest = number && number < lowest ? number : lowest;
        highest = number > highest ? number : highest;
    }
    end_pass(query);
    if (highest)
        output_warn("no such launch printed; the first that did is #%" PRIu64
                    ", and the last #%" PRIu64,
                    lowest, highest);
    else
        output_warn("no such launch: no line here has a launch number");
}

/* Whether --kernel was given what --launch takes. A kernel's own name may have a `#` too, so this
 * is asked only once nothing has matched. */
static bool names_a_launch(const char *globs)
{
    struct ranges launches;
    const char *hash = strrchr(globs, '#');
    return hash && (strcmp(hash, "#last") == 0 || ranges_parse(hash + 1, &launches));
}

/* False if the launches that were asked for do have lines. */
static bool explain_launches(struct log_reader *logs, const struct log_filter *tags)
{
    struct filter of_kernels = FILTER_ALL;
    of_kernels.tags.kernels = tags->kernels;
    struct filter of_launches = of_kernels;
    of_launches.tags.launches = tags->launches;
    if (has_line(logs, &of_launches))
        return false;
    if (has_line(logs, &of_kernels))
        suggest_launch(logs, &of_kernels);
    else if (!tags->kernels)
        return false;
    else if (names_a_launch(tags->kernels))
        output_warn("no kernel matches '%s'; for a launch, use --launch '%s'", tags->kernels,
                    tags->kernels);
    else
        suggest_kernel(logs, tags->kernels);
    return true;
}

bool no_match_explain(struct log_reader *logs, const struct filter *filter, const char *kernel_flag,
                      bool may_reread)
{
    const struct log_filter *tags = &filter->tags;
    const struct {
        bool is_set;
        const char *flag;
    } filters[] = {
        {tags->kernels && tags->kernels == kernel_flag, " --kernel"},
        {tags->launches.count || tags->kernels != kernel_flag, " --launch"},
        {!selector_matches_all(&tags->block), " --block"},
        {!selector_matches_all(&tags->thread), " --thread"},
        {tags->since, " --since"},
        {tags->until != UINT64_MAX, " --until"},
        {filter->text, " --grep"},
    };
    if ((tags->kernels || tags->launches.count) && may_reread && explain_launches(logs, tags))
        return true;
    struct buffer flags = {0};
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
        buffer_puts(&flags, filters[i].is_set ? filters[i].flag : "");
    bool is_filtered = flags.size || flags.failed;
    if (is_filtered)
        output_warn("no line passes%s", buffer_string(&flags));
    buffer_free(&flags);
    return is_filtered;
}

#include "core.h"

#include "cli/render/json.h"
#include "cli/render/text.h"

enum { GROUPS_SHOWN = 10 };

static void json_group(const struct warp_group *group)
{
    json_open(NULL, '{');
    json_name("kernel", group->place.kernel);
    json_name("site", group->place.site);
    json_name("code", group->place.code);
    json_number("count", group->count);
    json_extent("blocks", &group->blocks);
    json_warps("numbers", group->numbers);
    json_close('}');
}

void json_core(const char *key, const struct core *core)
{
    if (!core->is_expected) {
        json_null(key);
        return;
    }
    json_open(key, '{');
    json_name("path", core->path);
    json_name("problem", core->problem);
    json_name("exception", core->exception);
    json_name("code", core->place.code);
    json_known("warp", core->warp, core->has_block);
    json_open("warps", '[');
    for (size_t i = 0; i < core->group_count; i++)
        json_group(&core->groups[i]);
    json_close(']');
    json_close('}');
}

static void print_group(const struct warp_group *group, bool with_kernel)
{
    const struct core_place *place = &group->place;
    printf("    %s at ", words_count(group->count, "warp").text);
    struct span where = place->site.size ? place->site : place->code;
    print_readable(where.size ? where : span_of("an unknown place"), 0);
    if (with_kernel && place->kernel.size)
        printf(" in %.*s", SPAN_ARGS(place->kernel));
    if (group->numbers) {
        printf(": b(%s) ", words_extent(&group->blocks).text);
        print_warps(group->numbers);
    }
    putchar('\n');
}

void print_core(const struct core *core, bool all)
{
    size_t count = core->group_count;
    if (core->problem.size)
        print_styled(STYLE_WARNING, "  the core dump %.*s %.*s\n", SPAN_ARGS(core->path),
                     SPAN_ARGS(core->problem));
    if (core->place.code.size)
        printf("  code:   %.*s\n", SPAN_ARGS(core->place.code));
    printf("%s", count ? "  where the warps stood, the fewest first:\n" : "");
    for (size_t i = 0; i < count; i++) {
        if (all || i < GROUPS_SHOWN || i + 1 == count)
            print_group(&core->groups[i], !core->place.kernel.size);
        else if (i == GROUPS_SHOWN)
            printf("    and %s; --all lists them\n", words_count(count - 1 - i, "more place").text);
    }
    if (core->place.code.size || (count && core->groups[0].place.code.size))
        printf("  code that is compiled with -lineinfo gives source lines\n");
}

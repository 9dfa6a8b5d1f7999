#include "blocks.h"

#include "cli/render/json.h"
#include "cli/render/text.h"

enum { GROUPS_SHOWN = 10 };

void json_last_line(const char *key, const struct last_line *line, const struct kept *launch)
{
    struct log_entry entry = last_line_entry(line, &launch->entry.id);
    json_line_object(key, line->lines ? &entry : NULL);
}

static void json_warp_line_group(const struct warp_line_group *group,
                                 const struct recent_launch *launch)
{
    json_open(NULL, '{');
    json_warps("warps", group->warps);
    json_bool("odd", group->odd);
    json_last_line("last_line", &group->sample, launch->record);
    json_close('}');
}

static void json_group(const struct block_group *group, const struct recent_launch *launch)
{
    json_open(NULL, '{');
    json_block_set("blocks", &group->blocks, &launch->grid);
    json_bool("odd", group->odd);
    json_number("fewest_lines", group->fewest_lines);
    json_number("most_lines", group->most_lines);
    json_bool("texts_vary", group->texts_vary);
    json_last_line("last_line", &group->sample, launch->record);
    json_open("warp_groups", '[');
    for (size_t i = 0; i < group->warp_group_count; i++)
        json_warp_line_group(&group->warp_groups[i], launch);
    json_close(']');
    json_close('}');
}

void json_blocks(const struct view *view, struct recent_launch *launch)
{
    json_open(NULL, '{');
    json_id(&launch->record->entry.id);
    json_triple("grid", launch->grid.size, launch->grid.known);
    json_open(view->each ? "blocks" : "groups", '[');
    for (const struct last_line *line; view->each && (line = last_next_block(view->last, launch));)
        json_last_line(NULL, line, launch->record);
    size_t count = 0;
    const struct block_group *groups = view->each ? NULL : last_groups(view->last, launch, &count);
    for (size_t i = 0; i < count; i++)
        json_group(&groups[i], launch);
    json_close(']');
    last_release_groups(view->last, launch);
    if (launch->untagged)
        json_last_line("last_untagged_line", launch->untagged, launch->record);
    json_close('}');
}

void print_last_line(int indent, const struct last_line *line, const struct kept *launch)
{
    struct log_entry entry = last_line_entry(line, &launch->entry.id);
    printf("%*s", indent, "");
    print_line(&entry, NULL, true);
}

static void print_warp_line_group(const struct warp_line_group *group,
                                  const struct recent_launch *launch)
{
    printf("    %s ", group->odd ? ">" : " ");
    print_warps(group->warps);
    printf(":\n");
    print_last_line(8, &group->sample, launch->record);
}

static void print_group(const struct block_group *group, const struct recent_launch *launch)
{
    printf("  %s%s %s: ", style(group->odd ? STYLE_BAD : STYLE_BOLD), group->odd ? ">" : " ",
           words_count(group->blocks.count, "block").text);
    print_block_set(&group->blocks, &launch->grid);
    printf("%s", style(STYLE_PLAIN));
    if (!group->sample.lines) {
        printf("\n      no line in the log\n");
        return;
    }
    printf(", after ");
    if (group->fewest_lines < group->most_lines)
        printf("%s to ", words_number(group->fewest_lines).text);
    printf("%s%s\n", words_count(group->most_lines, "line").text,
           group->texts_vary ? ", such as" : "");
    for (size_t i = 0; i < group->warp_group_count; i++)
        print_warp_line_group(&group->warp_groups[i], launch);
    if (!group->warp_group_count)
        print_last_line(6, &group->sample, launch->record);
}

void print_blocks(const struct view *view, struct recent_launch *launch)
{
    printf("  last lines of ");
    print_id(&launch->record->entry.id);
    if (launch->grid.known)
        printf(" grid(%s)", words_triple(launch->grid.size).text);
    printf(":\n");
    for (const struct last_line *line; view->each && (line = last_next_block(view->last, launch));)
        print_last_line(4, line, launch->record);
    size_t count = 0;
    const struct block_group *groups = view->each ? NULL : last_groups(view->last, launch, &count);
    for (size_t i = 0; i < count; i++) {
        if (view->all || i < GROUPS_SHOWN || i + 1 == count)
            print_group(&groups[i], launch);
        else if (i == GROUPS_SHOWN)
            printf("    and %s; --all lists them\n", words_count(count - 1 - i, "more group").text);
    }
    last_release_groups(view->last, launch);
    if (launch->untagged)
        print_last_line(4, launch->untagged, launch->record);
}

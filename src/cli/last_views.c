#include "last_views.h"

#include "json.h"
#include "key.h"
#include "last_groups.h"
#include "line_view.h"
#include "tally.h"

enum { GROUPS_SHOWN = 10 };

/* One launch's blocks. */
struct view {
    const struct recent_launch *launch;
    struct log_id id;
    struct last_line untagged; /* Of lines that have no block. */
    struct buffer groups;
};

void views_init(struct views *views, bool json, bool all, bool each)
{
    *views = (struct views){json, all, each,
                            .blocks = tally_new(sizeof(struct last_line), last_line_combine)};
}

void views_free(struct views *views)
{
    tally_free(views->blocks);
    buffer_free(&views->key);
}

static uint64_t view_number(const struct log_process *process, const struct recent_launch *launch)
{
    return process->place * (RECENT_LAUNCHES + 1) + launch->view;
}

void views_add_line(struct views *views, const struct log_record *record,
                    const struct recent_launch *launch)
{
    const struct log_entry *line = &record->entry;
    if (!grid_holds(&launch->grid, line->block))
        return;
    buffer_clear(&views->key);
    key_put_number(&views->key, view_number(record->process, launch));
    key_put_number(&views->key, line->has_block ? 1 + grid_number(&launch->grid, line->block) : 0);
    last_line_add(tally_at(views->blocks, &views->key), line);
}

static void emit_line(const struct views *views, const struct view *view,
                      const struct last_line *line, const char *key, const char *indent)
{
    struct log_entry entry = last_line_entry(line, &view->id);
    if (views->json) {
        json_line_object(key, &entry);
    } else {
        printf("%s", indent);
        print_line(&entry, NULL, true);
    }
}

static void json_group(const struct views *views, const struct view *view,
                       const struct block_group *group)
{
    json_open(NULL, '{');
    json_block_set("blocks", &group->blocks, &view->launch->grid);
    json_bool("odd", group->odd);
    json_number("fewest_lines", group->fewest_lines);
    json_number("most_lines", group->most_lines);
    json_bool("texts_vary", group->texts_vary);
    if (group->sample.lines)
        emit_line(views, view, &group->sample, "last_line", "");
    else
        json_literal("last_line", "null");
    json_close('}');
}

static void print_group(const struct views *views, const struct view *view,
                        const struct block_group *group)
{
    printf("  %s%s %s: ", style(group->odd ? STYLE_BAD : STYLE_BOLD), group->odd ? ">" : " ",
           words_count(group->blocks.count, "block").text);
    print_block_set(&group->blocks, &view->launch->grid);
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
    emit_line(views, view, &group->sample, NULL, "      ");
}

static void emit_groups(const struct views *views, const struct view *view)
{
    const struct block_group *groups = (const struct block_group *)view->groups.data;
    size_t count = view->groups.size / sizeof *groups;
    for (size_t i = 0; i < count; i++) {
        if (views->json)
            json_group(views, view, &groups[i]);
        else if (views->all || i < GROUPS_SHOWN || i + 1 == count)
            print_group(views, view, &groups[i]);
        else if (i == GROUPS_SHOWN)
            printf("    and %s; --all lists them\n", words_count(count - 1 - i, "more group").text);
    }
}

static void emit_blocks(struct views *views, struct view *view, uint64_t number)
{
    FILE *lines = log_scratch_file();
    need_scratch(lines);
    struct span key;
    for (const struct last_line *line; (line = tally_next_under(views->blocks, number, &key));) {
        if (!line->has_block)
            view->untagged = *line;
        else if (views->each)
            emit_line(views, view, line, NULL, "    ");
        else
            fwrite(line, sizeof *line, 1, lines);
    }
    need_scratch(fflush(lines) == 0 && !ferror(lines));
    group_blocks(lines, &view->launch->grid, &view->groups);
    emit_groups(views, view);
    buffer_free(&view->groups);
    fclose(lines);
}

static void emit_view(struct views *views, const struct log_process *process,
                      const struct recent_launch *launch)
{
    struct view view = {.launch = launch};
    log_parse_id(span_of_buffer(&launch->id_text), &view.id);
    if (views->json) {
        json_open(NULL, '{');
        json_id(&view.id);
        json_triple("grid", launch->grid.size, launch->grid.known);
        json_open(views->each ? "blocks" : "groups", '[');
    } else {
        printf("  last lines of ");
        print_id(&view.id);
        if (launch->grid.known)
            printf(" grid(%s)", words_triple(launch->grid.size).text);
        printf(":\n");
    }
    emit_blocks(views, &view, view_number(process, launch));
    if (views->json)
        json_close(']');
    if (view.untagged.lines)
        emit_line(views, &view, &view.untagged, "last_untagged_line", "    ");
    if (views->json)
        json_close('}');
}

size_t views_print(struct views *views, const struct log_process *process,
                   const struct scene *scene)
{
    size_t shown = 0;
    for (size_t view = 1; shown + 1 == view; view++)
        for (size_t i = 0; i < scene->launch_count; i++)
            if (scene->launches[i].view == view) {
                emit_view(views, process, &scene->launches[i]);
                shown++;
            }
    return shown;
}

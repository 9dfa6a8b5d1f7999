/* cuscribe last: where a process was when it crashed, or where it hangs. */
#include "json.h"
#include "key.h"
#include "last_groups.h"
#include "last_scene.h"
#include "line_view.h"
#include "notes.h"
#include "reading.h"
#include "tally.h"

enum { FLAG_EACH = FLAG_OWN };
enum { VIEWS_SHOWN = 3, GROUPS_SHOWN = 10, IN_FLIGHT_ENDS = 4 };

struct last {
    struct reading reading;
    bool all, each;
    struct table scenes;
    struct tally *blocks; /* Keyed by view, as view_number() gives it, and by block. */
};

/* One launch's blocks. */
struct view {
    const struct recent_launch *launch;
    struct log_id id;
    struct last_line untagged; /* Of lines that have no block. */
    struct buffer groups;
};

static struct scene *scene_of(struct last *last, const struct log_process *process)
{
    return item_of(&last->scenes, process->place, sizeof(struct scene));
}

static uint64_t view_number(const struct log_process *process, const struct recent_launch *launch)
{
    return process->place * (RECENT_LAUNCHES + 1) + launch->view;
}

static void gather(struct last *last)
{
    struct reading *reading = &last->reading;
    for (const struct log_record *record; (record = reading_next(reading));)
        scene_add(scene_of(last, record->process), &record->entry);
    size_t cursor = 0;
    for (struct scene *scene; (scene = table_next(&last->scenes, &cursor));)
        scene_choose(scene, last->all ? RECENT_LAUNCHES : VIEWS_SHOWN);

    struct buffer key = {0};
    log_reader_start(reading->reader, &reading->filter);
    for (const struct log_record *record; (record = reading_next(reading));) {
        const struct log_entry *line = &record->entry;
        if (line->is_note)
            continue;
        struct scene *scene = scene_of(last, record->process);
        asserts_add_line(&scene->asserts, line);
        const struct recent_launch *launch = scene_find(scene, line->id.text);
        if (!launch || !launch->view || !grid_holds(&launch->grid, line->block))
            continue;
        buffer_clear(&key);
        key_put_number(&key, view_number(record->process, launch));
        key_put_number(&key, line->has_block ? 1 + grid_number(&launch->grid, line->block) : 0);
        last_line_add(tally_at(last->blocks, &key), line);
    }
    buffer_free(&key);
}

static void emit_line(const struct last *last, const struct view *view,
                      const struct last_line *line, const char *key, const char *indent)
{
    struct log_entry entry = last_line_entry(line, &view->id);
    if (last->reading.json) {
        json_line_object(key, &entry);
    } else {
        printf("%s", indent);
        print_line(&entry, NULL, true);
    }
}

static void json_group(const struct last *last, const struct view *view,
                       const struct block_group *group)
{
    json_open(NULL, '{');
    json_block_set("blocks", &group->blocks, &view->launch->grid);
    json_bool("odd", group->odd);
    json_number("fewest_lines", group->fewest_lines);
    json_number("most_lines", group->most_lines);
    json_bool("texts_vary", group->texts_vary);
    if (group->sample.lines)
        emit_line(last, view, &group->sample, "last_line", "");
    else
        json_literal("last_line", "null");
    json_close('}');
}

static void print_group(const struct last *last, const struct view *view,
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
    emit_line(last, view, &group->sample, NULL, "      ");
}

static void emit_groups(const struct last *last, const struct view *view)
{
    const struct block_group *groups = (const struct block_group *)view->groups.data;
    size_t count = view->groups.size / sizeof *groups;
    for (size_t i = 0; i < count; i++) {
        if (last->reading.json)
            json_group(last, view, &groups[i]);
        else if (last->all || i < GROUPS_SHOWN || i + 1 == count)
            print_group(last, view, &groups[i]);
        else if (i == GROUPS_SHOWN)
            printf("    and %s; --all lists them\n", words_count(count - 1 - i, "more group").text);
    }
}

static void emit_blocks(struct last *last, struct view *view, uint64_t number)
{
    FILE *lines = log_scratch_file();
    need_scratch(lines);
    struct span key;
    for (const struct last_line *line; (line = tally_next_under(last->blocks, number, &key));) {
        if (!line->has_block)
            view->untagged = *line;
        else if (last->each)
            emit_line(last, view, line, NULL, "    ");
        else
            fwrite(line, sizeof *line, 1, lines);
    }
    need_scratch(fflush(lines) == 0 && !ferror(lines));
    group_blocks(lines, &view->launch->grid, &view->groups);
    emit_groups(last, view);
    buffer_free(&view->groups);
    fclose(lines);
}

static void emit_view(struct last *last, const struct log_process *process,
                      const struct recent_launch *launch)
{
    struct view view = {.launch = launch};
    log_parse_id(span_of_buffer(&launch->id_text), &view.id);
    if (last->reading.json) {
        json_open(NULL, '{');
        json_id(&view.id);
        json_triple("grid", launch->grid.size, launch->grid.known);
        json_open(last->each ? "blocks" : "groups", '[');
    } else {
        printf("  last lines of ");
        print_id(&view.id);
        if (launch->grid.known)
            printf(" grid(%s)", words_triple(launch->grid.size).text);
        printf(":\n");
    }
    emit_blocks(last, &view, view_number(process, launch));
    if (last->reading.json)
        json_close(']');
    if (view.untagged.lines)
        emit_line(last, &view, &view.untagged, "last_untagged_line", "    ");
    if (last->reading.json)
        json_close('}');
}

static size_t emit_views(struct last *last, const struct log_process *process)
{
    const struct scene *scene = scene_of(last, process);
    size_t shown = 0;
    for (size_t view = 1; shown + 1 == view; view++)
        for (size_t i = 0; i < scene->launch_count; i++)
            if (scene->launches[i].view == view) {
                emit_view(last, process, &scene->launches[i]);
                shown++;
            }
    return shown;
}

static const char *describe_flight(struct span why)
{
    if (span_is(why, "error"))
        return "when the error came";
    return span_is(why, "waiting") ? "while the host waits" : "when the process ended";
}

/* A stuck launch holds up all behind it, and one that failed is among the newest. */
static void print_in_flight(const struct last *last, const struct scene *scene)
{
    struct log_entry note;
    uint64_t count = 0, at = 0;
    for (struct span rest = span_of_buffer(&scene->in_flight); notes_next(&rest, NULL, &note);)
        if (!count++)
            printf("  in flight %s (%s s), oldest first:\n",
                   describe_flight(log_field(&note, "why")), words_seconds(note.microseconds).text);
    for (struct span rest = span_of_buffer(&scene->in_flight); notes_next(&rest, NULL, &note);
         at++) {
        if (last->all || at < IN_FLIGHT_ENDS || at + IN_FLIGHT_ENDS >= count) {
            printf("    ");
            print_id(&note.id);
            print_launch_shape(&note);
            putchar('\n');
        } else if (at == IN_FLIGHT_ENDS) {
            printf("    (%s more; --all lists them)\n",
                   words_number(count - 2 * IN_FLIGHT_ENDS).text);
        }
    }
}

struct state {
    const char *json, *words;
    enum style style;
};

static const struct state *state_of_process(const struct log_process *process,
                                            const struct scene *scene)
{
    static const struct state states[] = {
        {"exited", "exited at", STYLE_PLAIN},
        {"died", "was killed, or skipped its exit handlers, at", STYLE_BAD},
        {"running", "still running; last heard at", STYLE_WARNING},
        {"unfinished", "the log breaks off at", STYLE_WARNING},
    };
    return &states[process->health.closed ? scene->died : process->running ? 2 : 3];
}

static void report_text(struct last *last, const struct log_process *process)
{
    const struct scene *scene = scene_of(last, process);
    const struct state *state = state_of_process(process, scene);
    printf("%s", process->place ? "\n" : "");
    print_process(process);
    printf(": ");
    print_styled(state->style, "%s %s s", state->words, words_seconds(scene->latest).text);
    putchar('\n');
    print_failures(&scene->failures);
    print_in_flight(last, scene);
    print_asserts(&scene->asserts, last->all);
    if (!emit_views(last, process))
        printf("  no output lines\n");
}

static void report_json(struct last *last, const struct log_process *process)
{
    const struct scene *scene = scene_of(last, process);
    json_open(NULL, '{');
    json_string("path", process->path);
    json_process(process);
    json_string("state", state_of_process(process, scene)->json);
    json_seconds("time", scene->latest);
    json_notes("failures", &scene->failures, NULL);
    json_notes("in_flight", &scene->in_flight, NULL);
    json_asserts(&scene->asserts);
    json_open("launches", '[');
    emit_views(last, process);
    json_close(']');
    json_close('}');
}

static int last_main(int argc, char **argv)
{
    struct last last = {0};
    struct reading *reading = &last.reading;
    reading_init(reading, &last_verb, argc, argv);
    for (int flag; (flag = reading_next_flag(reading));) {
        last.all |= flag == 'a';
        last.each |= flag == FLAG_EACH;
    }
    reading_open(reading);
    last.blocks = tally_new(sizeof(struct last_line), last_line_combine);
    gather(&last);
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(reading->reader, place)); place++)
        (reading->json ? report_json : report_text)(&last, process);
    tally_free(last.blocks);
    table_free(&last.scenes, scene_free);
    return reading_close(reading, reading_warn(reading));
}

static const struct flag own_flags[] = {
    {.id = FLAG_EACH, .name = "each", .help = "Print each block's last line, ungrouped."},
    {.id = 'a', .name = "all", .help = "Shorten no list."},
    JSON_FLAG("Print one JSON object for each log."),
    COLOR_FLAG,
    {0},
};

const struct verb last_verb = {
    .name = "last",
    .operands = READING_OPERANDS,
    .summary = "show where a job crashed or hangs",
    .description = "Shows the first CUDA error, the launches in flight, failed asserts with what "
                   "their threads last printed, and the last line of each block of the latest "
                   "launches. Blocks that ended alike are grouped, and the odd ones come first, "
                   "marked with >. It works while the job is running.",
    .flags = {own_flags, launch_flags, input_flags},
    .examples =
        (const struct example[]){
            {"cuscribe last", "Which block is stuck, or which assert failed?"},
            {"cuscribe last --rank 3 --kernel 'allreduce*' --each", "Every block of one kernel."},
            {0},
        },
    .main = last_main,
};

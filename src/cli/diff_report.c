/* What diff found, for people and as JSON. */
#include "diff.h"
#include "json.h"
#include "line_view.h"

/* NULL if that side lacks the line. */
static const struct log_process *first_line(const struct diff *diff, int which,
                                            struct log_entry *line)
{
    const struct packed_line *packed = &diff->first.lines[which];
    return packed->key.size ? side_unpack(&diff->sides[which], packed, line) : NULL;
}

static const struct log_process *first_place(const struct diff *diff, struct log_entry *line)
{
    const struct log_process *process = first_line(diff, 0, line);
    return process ? process : first_line(diff, 1, line);
}

static void json_first(const struct diff *diff)
{
    struct log_entry line = {0};
    json_open("first", '{');
    json_process(first_place(diff, &line));
    json_id(&line.id);
    json_triple("block", line.block, line.has_block);
    json_triple("thread", line.thread, line.has_thread);
    json_number("line", diff->first.nth);
    for (int which = 0; which < SIDES; which++) {
        if (first_line(diff, which, &line))
            json_line_object(which ? "b" : "a", &line);
        else
            json_literal(which ? "b" : "a", "null");
    }
    json_close('}');
}

void diff_print_json(const struct diff *diff)
{
    json_open(NULL, '{');
    json_bool("same", !diff->first.found);
    json_number("launches", diff->launches.all);
    json_number("differing_launches", diff->launches.differing);
    json_number("threads", diff->threads.all);
    json_number("differing_threads", diff->threads.differing);
    if (diff->first.found)
        json_first(diff);
    else
        json_literal("first", "null");
    json_close('}');
}

static void print_first(const struct diff *diff)
{
    struct log_entry line = {0};
    const struct log_process *process = first_place(diff, &line);
    printf("first difference: %s%s", process->label ? process->label : "",
           process->label ? ": " : "");
    print_id(&line.id);
    if (line.has_thread)
        printf(" b(%s) t(%s), the thread's line %s\n", words_triple(line.block).text,
               words_triple(line.thread).text, words_number(diff->first.nth).text);
    else
        printf(", among lines with no thread, in order of text\n");
    for (int which = 0; which < SIDES; which++) {
        printf("%s%c ", style(which ? STYLE_GOOD : STYLE_BAD), which ? '+' : '-');
        if (first_line(diff, which, &line))
            printf("%.*s%s| %.*s", SPAN_ARGS(line.site), line.site.size ? " " : "",
                   SPAN_ARGS(line.text));
        else
            printf("(no such line)");
        printf("%s\n", style(STYLE_PLAIN));
    }
}

void diff_print_text(const struct diff *diff)
{
    for (int which = 0; which < SIDES; which++) {
        const struct log_reader *reader = diff->readings[which].reader;
        printf("%s %s%s: %s\n", which ? "+++" : "---", log_reader_process(reader, 0)->path,
               log_reader_process(reader, 1) ? " and the rest of its run" : "",
               words_count(diff->lines[which], "line").text);
    }
    if (!diff->first.found) {
        print_styled(STYLE_GOOD, "no difference");
        printf(" in %s\n", words_count(diff->launches.all, "launch").text);
        return;
    }
    print_first(diff);
    printf("differences in %s of %s, and in %s of their threads\n",
           words_number(diff->launches.differing).text,
           words_count(diff->launches.all, "launch").text,
           words_number(diff->threads.differing).text);
}

/* cuscribe runs: which runs a folder holds. */
#include "query/lines/runs.h"
#include "cli/args/reading.h"

static const char *state_of(const struct run *run)
{
    if (!run->first->has_head && !run->running && !run->closed)
        return "unknown";
    return run->running ? "running" : run->closed == run->logs ? "ended" : "unfinished";
}

static void json_run(struct json *json, const struct run *run)
{
    const struct log_entry *head = &run->first->head;
    json_open(json, NULL, '{');
    json_name(json, "run", log_field(head, KEY_RUN));
    json_name(json, "start", log_field(head, KEY_START));
    json_string(json, "state", state_of(run));
    json_number(json, "logs", run->logs);
    json_known(json, "lines", run->lines, run->closed == run->logs);
    json_number(json, "stored_bytes", run->stored_bytes);
    json_name(json, "command", log_field(head, KEY_COMMAND));
    json_string(json, "path", run->first->path);
    json_close(json, '}');
}

static void print_runs(FILE *out, const struct runs *runs)
{
    int width = (int)strlen("run");
    for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
        int size = (int)log_field(&run->first->head, KEY_RUN).size;
        width = size > width ? size : width;
    }
    print_styled(out, STYLE_BOLD, "%-*s  %-19s  %-10s %5s %13s %10s  %s", width, "run",
                 "started (UTC)", "state", "logs", "lines", "on disk", "command");
    putc('\n', out);
    for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
        const struct log_entry *head = &run->first->head;
        struct span start = log_field(head, KEY_START);
        const char *fraction = memchr(start.data, '.', start.size);
        start.size = fraction ? (size_t)(fraction - start.data) : start.size;
        print_styled(out, STYLE_NAME, "%-*.*s", width, FIELD_ARGS(head, KEY_RUN));
        fprintf(out, "  %-19.*s  %-10s %5s %13s %10s  %.*s\n", SPAN_ARGS(start), state_of(run),
                words_number(run->logs).text,
                run->closed == run->logs ? words_number(run->lines).text : "?",
                words_bytes(run->stored_bytes).text, FIELD_ARGS(head, KEY_COMMAND));
    }
}

static int runs_main(void)
{
    struct reading reading = READING_DEFAULTS;
    reading_next_flag(&reading);
    reading.inputs.nth_run = 0;
    struct runs *runs = need_result(runs_read(reading_open(&reading)));
    for (size_t i = 0; reading.wants_json && i < runs->count; i++)
        json_run(&reading.json, &runs->items[i]);
    if (!reading.wants_json)
        print_runs(reading.out, runs);
    return reading_close(&reading, &runs->query, 0);
}

static const struct flag own_flags[] = {JSON_FLAG("Print one JSON object a run."), COLOR_FLAG, {0}};

const struct verb runs_verb = {
    .name = "runs",
    .operands = READING_OPERANDS,
    .summary = "list the runs in the log folder",
    .description = "Lists runs, the newest first, each with the id that --run takes. It does not "
                   "verify the logs; check does.",
    .flags = {own_flags},
    .examples = {{"cuscribe runs", "What has been recorded here?"}},
    .main = runs_main,
};

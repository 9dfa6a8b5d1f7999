/* cuscribe check: says whether any output is missing, and where and why. */
#include <stdlib.h>

#include "check_ledger.h"
#include "check_stock.h"
#include "json.h"
#include "key.h"
#include "line_view.h"
#include "notes.h"
#include "table.h"
#include "tally.h"

enum { FLAG_STOCK = FLAG_OWN };
enum { LAUNCHES_SHOWN = 20 };

struct check {
    struct reading reading;
    bool all;
    struct table ledgers;
    struct tally *launches;

    /* The process being reported. */
    const struct log_process *process;
    const struct ledger *ledger;
};

static void gather(struct check *check)
{
    struct buffer key = {0};
    for (const struct log_record *record; (record = reading_next(&check->reading));) {
        const struct log_entry *entry = &record->entry;
        ledger_add(item_of(&check->ledgers, record->process->place, sizeof(struct ledger)), entry);
        bool is_unplaced_note =
            entry->is_note && (!entry->id.text.size || span_is(entry->id.text, "?#?"));
        if (is_unplaced_note || (entry->is_note && !account_add(NULL, entry)))
            continue;
        key_start_launch(&key, record->process->place, &entry->id);
        account_add(tally_at(check->launches, &key), entry);
    }
    buffer_free(&key);
}

static const struct account *next_launch(struct check *check, struct log_id *id)
{
    struct span key;
    const struct account *launch = tally_next_under(check->launches, check->process->place, &key);
    if (launch)
        key_take_id(&key, id);
    return launch;
}

static void json_losses(const struct account *account)
{
    json_open("losses", '[');
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        if (!account->losses[reason])
            continue;
        json_open(NULL, '{');
        json_string("why", loss_reasons[reason].why);
        json_number("calls", account->lost_calls[reason]);
        json_number("lines", account->lost_lines[reason]);
        json_close('}');
    }
    json_close(']');
}

static void json_launches(struct check *check)
{
    struct log_id id;
    json_open("launches", '[');
    for (const struct account *launch; (launch = next_launch(check, &id));) {
        json_open(NULL, '{');
        json_id(&id);
        json_string("status",
                    finding_names[launch_verdict(launch, check->ledger, check->process)].json);
        json_number("lines", launch->lines);
        json_number("cut", launch->cut);
        json_losses(launch);
        json_close('}');
    }
    json_close(']');
}

static void report_json(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    const struct log_process *process = check->process;
    struct log_entry close;
    json_open(NULL, '{');
    json_string("path", process->path);
    json_process(process);
    json_string("status", finding_names[ledger_verdict(ledger, process)].json);
    json_open("findings", '[');
    for (enum finding finding = 0; finding < FINDING_NONE; finding++)
        if (ledger_has(ledger, process, finding))
            json_string(NULL, finding_names[finding].json);
    json_close(']');
    if (process->health.closed && notes_find(&ledger->close, "close", &close))
        json_text("ended", log_field(&close, "how"));
    else
        json_literal("ended", "null");
    json_number("lines", ledger->total.lines);
    json_number("fifo_lines", ledger->total.fifo_lines);
    json_number("lost_calls", ledger_lost_calls(ledger));
    json_number("lost_lines", ledger_lost_lines(ledger));
    json_number("cut", ledger_cut(ledger));
    json_number("filtered", ledger_closing(ledger, "filtered"));
    json_number("unechoed_bytes", ledger->unechoed);
    json_losses(&ledger->total);
    json_string("why_empty", ledger_why_empty(ledger, process));
    json_notes("unfinished", &ledger->unfinished, NULL);
    json_notes("notes", &ledger->notes, NULL);
    json_launches(check);
    json_close('}');
}

static void print_finding(enum finding finding)
{
    enum style mood = finding == FINDING_NONE  ? STYLE_GOOD
                      : finding <= FINDING_CUT ? STYLE_BAD
                                               : STYLE_WARNING;
    print_styled(mood, "%s", finding_names[finding].words);
}

static void print_amount(uint64_t calls, uint64_t lines)
{
    if (calls)
        printf("%s%s", words_count(calls, "printf call").text, lines ? " and " : "");
    if (lines || !calls)
        printf("%s", lines ? words_count(lines, "line").text : "an uncounted amount");
}

static void print_losses(const struct account *account, const char *indent)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        if (!account->losses[reason])
            continue;
        printf("%s", indent);
        print_amount(account->lost_calls[reason], account->lost_lines[reason]);
        printf(" (%s): %s\n", loss_reasons[reason].why, loss_reasons[reason].meaning);
    }
}

static void explain_damage(const struct check *check)
{
    const struct log_health *health = &check->process->health;
    uint64_t written = ledger_closing(check->ledger, "lines"), read = check->ledger->total.lines;
    if (health->missing)
        printf("%s of the file corrupt or missing", words_count(health->missing, "member").text);
    else
        printf("part of the file is corrupt");
    if (health->damaged_after)
        printf(", first after %s s", words_seconds(health->damaged_after).text);
    if (health->closed && written > read)
        printf("; %s cannot be read", words_count(written - read, "line").text);
}

static void explain_edit(const struct check *check)
{
    const struct log_process *process = check->process;
    uint64_t written = ledger_closing(check->ledger, "lines");
    if (process->health.closed && written != check->ledger->total.lines)
        printf("it was closed with %s", words_count(written, "line").text);
    else if (!process->has_head)
        printf("it lacks its first note, so it is only part of a log");
    else
        printf("it has %s of something else", words_count(process->health.stray, "line").text);
    printf("; check the original");
}

static void explain_interruption(const struct ledger *ledger)
{
    struct log_entry note;
    struct span rest = span_of_buffer(&ledger->unfinished);
    if (!notes_next(&rest, NULL, &note))
        return;
    printf("the process ended while ");
    print_id(&note.id);
    uint64_t others = 0;
    while (notes_next(&rest, NULL, &note))
        others++;
    if (others)
        printf(" and %s", words_count(others, "later launch").text);
    printf(" could still print; the log has every call made until then");
}

static void explain(const struct check *check, enum finding finding)
{
    const struct ledger *ledger = check->ledger;
    printf("  ");
    print_finding(finding);
    printf(": ");
    if (finding == FINDING_DAMAGED)
        explain_damage(check);
    else if (finding == FINDING_EDITED)
        explain_edit(check);
    else if (finding == FINDING_WRITER_DIED)
        printf("the log is unfinished%s, and nothing is writing it (or this is a copy)",
               check->process->health.torn ? ", cut off in a member" : "");
    else if (finding == FINDING_LOST)
        print_amount(ledger_lost_calls(ledger), ledger_lost_lines(ledger));
    else if (finding == FINDING_CUT)
        printf("%s reached a limit; look for [cuscribe: cut]",
               words_count(ledger_cut(ledger), "printf call").text);
    else if (finding == FINDING_INTERRUPTED)
        explain_interruption(ledger);
    else if (finding == FINDING_RUNNING)
        printf("the log is being written; `cuscribe show -f` follows it");
    else
        printf("output went through the driver's FIFO, which drops lines silently");
    putchar('\n');
    if (finding == FINDING_LOST && ledger->has_unplaced_loss)
        print_losses(&ledger->total, "    ");
}

static void print_launch(const struct log_id *id, const struct account *launch,
                         enum finding verdict)
{
    printf("  ");
    print_id(id);
    printf(": ");
    print_finding(verdict);
    printf(", %s", words_count(launch->lines, "line").text);
    if (launch->cut)
        printf(", %s cut", words_count(launch->cut, "call").text);
    if (launch->fifo_lines || launch->fifo_launches)
        printf(", through the driver's FIFO");
    putchar('\n');
    print_losses(launch, "    lost ");
}

static void print_launches(struct check *check)
{
    uint64_t counts[FINDING_NONE + 1] = {0}, notable = 0, total = 0;
    struct log_id id;
    for (const struct account *launch; (launch = next_launch(check, &id)); total++) {
        enum finding verdict = launch_verdict(launch, check->ledger, check->process);
        counts[verdict]++;
        if (check->all || (verdict < FINDING_UNCERTAIN && ++notable <= LAUNCHES_SHOWN))
            print_launch(&id, launch, verdict);
    }
    if (!total)
        return;
    printf("  %s with output", words_count(total, "launch").text);
    const char *separator = ": ";
    for (enum finding finding = 0; finding <= FINDING_NONE; finding++) {
        if (!counts[finding])
            continue;
        printf("%s%s %s", separator, words_number(counts[finding]).text,
               finding_names[finding].words);
        separator = ", ";
    }
    printf("%s\n", notable > LAUNCHES_SHOWN ? "; --all lists each" : "");
}

static void print_remarks(const struct check *check)
{
    const struct ledger *ledger = check->ledger;
    struct log_entry note;
    if (ledger_why_empty(ledger, check->process))
        printf("  no output: %s\n", ledger_why_empty(ledger, check->process));
    print_failures(&ledger->notes);
    if (notes_find(&ledger->close, "close", &note) && span_is(log_field(&note, "how"), "died"))
        printf(
            "  the application was killed or skipped its exit handlers; the log was completed\n");
    struct span said = span_of("");
    for (struct span rest = span_of_buffer(&ledger->notes);
         notes_next(&rest, "fifo-module", &note);) {
        if (!span_equal(said, log_field(&note, "why")))
            printf("  code was left on the driver's FIFO: %.*s\n", FIELD_ARGS(&note, "why"));
        said = log_field(&note, "why");
    }
    if (notes_find(&ledger->notes, "untracked", &note))
        printf("  launch numbers are unknown from %s s on\n",
               words_seconds(note.microseconds).text);
    if (ledger_closing(ledger, "filtered"))
        printf("  capture filters left out %s\n",
               words_count(ledger_closing(ledger, "filtered"), "printf call").text);
    if (ledger->unechoed)
        printf("  %s of output are in the log but could not be echoed\n",
               words_bytes(ledger->unechoed).text);
}

static void report_text(struct check *check)
{
    print_process(check->process);
    printf(": ");
    print_finding(ledger_verdict(check->ledger, check->process));
    printf(", %s\n", words_count(check->ledger->total.lines, "line").text);
    for (enum finding finding = 0; finding < FINDING_NONE; finding++)
        if (ledger_has(check->ledger, check->process, finding))
            explain(check, finding);
    print_launches(check);
    print_remarks(check);
}

static int check_logs(struct check *check)
{
    check->launches = tally_new(sizeof(struct account), account_combine);
    gather(check);
    size_t place = 0, incomplete = 0;
    for (; (check->process = log_reader_process(check->reading.reader, place)); place++) {
        check->ledger = item_of(&check->ledgers, check->process->place, sizeof(struct ledger));
        incomplete += ledger_verdict(check->ledger, check->process) != FINDING_NONE;
        (check->reading.json ? report_json : report_text)(check);
    }
    if (place > 1 && !check->reading.json)
        printf("%zu of %zu logs complete\n", place - incomplete, place);
    tally_free(check->launches);
    table_free(&check->ledgers, ledger_free);
    return incomplete ? EXIT_FINDING : EXIT_SUCCESS;
}

static int check_main(int argc, char **argv)
{
    struct check check = {0};
    bool stock = false;
    reading_init(&check.reading, &check_verb, argc, argv);
    for (int flag; (flag = reading_next_flag(&check.reading));) {
        stock |= flag == FLAG_STOCK;
        check.all |= flag == 'a';
    }
    reading_open(&check.reading);
    int status = stock ? check_stock(&check.reading, check.all) : check_logs(&check);
    return reading_close(&check.reading, status);
}

static const struct flag own_flags[] = {
    {.id = FLAG_STOCK,
     .name = "stock",
     .help = "Say instead what would go wrong without cuscribe: launches that overflow the "
             "driver's FIFO, the size that would do, and formats that it garbles."},
    {.id = 'a', .name = "all", .help = "List every launch."},
    JSON_FLAG("Print one JSON object for each log, with every launch."),
    COLOR_FLAG,
    {0},
};

const struct verb check_verb = {
    .name = "check",
    .operands = READING_OPERANDS,
    .summary = "say whether any output is missing, where and why",
    .description = "Verifies every byte of each log, and says of the process and its launches "
                   "whether their output is complete. It explains an empty log.\nExits 0 if all is "
                   "complete; 1 if anything is lost, cut, damaged, unfinished or cannot be "
                   "verified; 2 if a log cannot be read.",
    .flags = {own_flags, input_flags},
    .examples =
        (const struct example[]){
            {"cuscribe check", "Is the newest run's output all there?"},
            {"cuscribe check --stock", "Would plain CUDA have printed it all?"},
            {"cuscribe check --json logs/ | jq .status", "One verdict for each log in a folder."},
            {0},
        },
    .main = check_main,
};

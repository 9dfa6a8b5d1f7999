#include "check_stock.h"

#include <stdlib.h>

#include "query/check/stock.h"

enum { LAUNCHES_SHOWN = 20, MIB = 1 << 20 };

static void json_log(struct stock *stock, struct stock_log *log)
{
    json_open_log(log->summary.process);
    json_open("overflows", '[');
    while (stock_next_overflow(stock, log)) {
        json_open(NULL, '{');
        json_id(&stock->id);
        json_number("calls", stock->launch.calls);
        json_number("bytes", stock->launch.bytes);
        json_number("window_bytes", stock->window.bytes);
        json_number("window_launches", stock->window.launches);
        json_number("fifo", stock->window.fifo);
        json_close('}');
    }
    json_close(']');
    json_number("needed_fifo", log->fullest.bytes);
    json_known("recommended_fifo", log->recommended_fifo, log->recommended_fifo && log->overflows);
    json_notes("formats", &log->formats);
    json_string("doubt", log->doubt);
    json_bool("argument_types_checked", false);
    json_close('}');
}

static void print_overflow(const struct log_id *id, const struct fifo_usage *launch,
                           const struct fifo_usage *window)
{
    printf("  ");
    print_id(id);
    print_styled(STYLE_BAD, " would overflow");
    printf(" the FIFO of %s: %s take %s", words_bytes(window->fifo).text,
           words_count(launch->calls, "call").text, words_bytes(launch->bytes).text);
    if (window->launches > 1)
        printf(", of %s from %s with no flush between", words_bytes(window->bytes).text,
               words_count(window->launches, "launch").text);
    putchar('\n');
}

static void print_remedy(const struct stock_log *log, bool all)
{
    if (!all && log->overflows > LAUNCHES_SHOWN)
        printf("  and %s more; --all lists them\n",
               words_number(log->overflows - LAUNCHES_SHOWN).text);
    uint64_t size = log->recommended_fifo;
    if (!size) {
        printf("  No size would do: %s are needed, and the driver stops at 2 GiB.\n"
               "  Print less, or synchronise more often.\n",
               words_bytes(log->fullest.bytes).text);
        return;
    }
    printf("  This would do, before the first launch:\n");
    print_styled(STYLE_BOLD, "    cudaDeviceSetLimit(cudaLimitPrintfFifoSize, %" PRIu64 ");", size);
    printf(" // %" PRIu64 " MiB\n", size / MIB);
}

/* As the source has it, so that it can be searched for. */
static void print_format(struct span text)
{
    printf(" \"");
    while (text.size) {
        const char *escape = span_starts_with(text, "\\x0a")   ? "\\n"
                             : span_starts_with(text, "\\x22") ? "\\\""
                                                               : NULL;
        print_span(escape ? span_of(escape) : (struct span){text.data, 1});
        text = span_from(text, escape ? strlen("\\x0a") : 1);
    }
    printf("\"");
}

static void print_formats(const struct notes *formats)
{
    QUEUE_EACH (note, &formats->list) {
        printf("  ");
        print_id(&note->entry.id);
        print_styled(STYLE_BAD, " would garble");
        print_format(log_field(&note->entry, KEY_TEXT));
        printf(": %.*s\n", FIELD_ARGS(&note->entry, KEY_FAULT));
    }
}

static void print_log(struct stock *stock, struct stock_log *log, bool all)
{
    print_process(log->summary.process);
    printf(", without cuscribe:\n");
    while (stock_next_overflow(stock, log))
        if (all || log->overflows <= LAUNCHES_SHOWN)
            print_overflow(&stock->id, &stock->launch, &stock->window);
    if (stock->query.error)
        return;
    if (log->overflows)
        print_remedy(log, all);
    print_formats(&log->formats);
    if (log->doubt) {
        print_styled(STYLE_WARNING, "  cannot be judged in full");
        printf(": %s\n", log->doubt);
    } else if (!log->overflows && !log->formats.count) {
        print_styled(STYLE_GOOD, "  nothing would overflow or be garbled");
        if (log->fullest.bytes)
            printf(": at most %s of the FIFO's %s", words_bytes(log->fullest.bytes).text,
                   words_bytes(log->fullest.fifo).text);
        putchar('\n');
    }
    printf("  argument types cannot be seen: a size_t or float passed for %%d goes unnoticed\n");
}

int check_stock(struct reading *reading, bool all)
{
    struct stock *stock = need_result(stock_read(reading_open(reading), &reading->filter));
    bool found = false;
    struct stock_log *log;
    for (size_t place = 0; (log = stock_log(stock, place)); place++) {
        if (reading->json)
            json_log(stock, log);
        else
            print_log(stock, log, all);
        found |= log->overflows || log->formats.count || log->doubt;
    }
    return reading_close(reading, &stock->query, found ? EXIT_FINDING : EXIT_SUCCESS);
}

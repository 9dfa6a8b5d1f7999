#include "process.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "log/escape.h"

static char *printable_copy(const char *text)
{
    struct buffer copy = {0};
    escape_remainder(&copy, span_of(text));
    buffer_string(&copy);
    if (copy.failed)
        buffer_free(&copy);
    return copy.data;
}

struct log_process *process_new(const char *path)
{
    struct log_process *process = calloc(1, sizeof *process);
    if (!process || !(process->path = printable_copy(path))) {
        free(process);
        return NULL;
    }
    process->rank = LOG_NO_RANK;
    process->head.text = span_of("");
    return process;
}

void process_free(struct log_process *process)
{
    if (!process)
        return;
    if (process->has_head)
        free((char *)process->head.whole.data);
    free(process->path);
    free(process->label);
    free(process);
}

static uint64_t parse_start(struct span field)
{
    char text[sizeof "2000-01-01T00:00:00.000000Z"];
    snprintf(text, sizeof text, "%.*s", SPAN_ARGS(field));
    struct tm calendar = {0};
    const char *fraction = strptime(text, "%Y-%m-%dT%H:%M:%S.", &calendar);
    time_t seconds = fraction ? timegm(&calendar) : 0;
    if (seconds <= 0)
        return 0;
    return (uint64_t)seconds * MICROSECONDS_PER_SECOND +
           strtoull(fraction, NULL, 10) % MICROSECONDS_PER_SECOND;
}

bool process_set_head(struct log_process *process, const struct log_entry *head)
{
    char *copy = strndup(head->whole.data, head->whole.size);
    if (!copy)
        return false;
    process->has_head = true;
    log_parse(span_of(copy), &process->head);
    process->start = parse_start(log_field(head, KEY_START));
    process->pid = log_field_number(head, KEY_PID);
    uint64_t rank = log_field_number(head, KEY_RANK);
    if ((rank && rank <= INT_MAX) || span_is(log_field(head, KEY_RANK), "0"))
        process->rank = (int)rank;
    return true;
}

bool process_list_add(process_list *list, struct log_process *process)
{
    if (!process || !vector_push(list, process))
        return false;
    process->place = list->count - 1;
    return true;
}

void process_list_free(process_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        process_free(list->items[i]);
    vector_free(list);
}

/* A log's lines, notes and processes as members of a JSON object. */
#include "json.h"
#include "output.h"

void json_id(const struct log_id *id)
{
    json_name("kernel", id->kernel);
    json_known("launch", id->number, id->number);
}

void json_process(const struct log_process *process)
{
    json_known("rank", (uint64_t)process->rank, process->rank != LOG_NO_RANK);
    json_known("pid", process->pid, process->pid);
}

static bool is_among(struct span word, const char *const *words)
{
    while (*words && !span_is(word, *words))
        words++;
    return *words;
}

static bool is_plain_name(struct span key)
{
    for (size_t i = 0; i < key.size; i++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz_", key.data[i]))
            return false;
    return true;
}

static void note_field(const struct log_entry *note, const char *key, struct span value)
{
    static const char *const triples[] = {"grid", "block", "thread", NULL};
    static const char *const texts[] = {"version", "host", "run",    "command",  "kernel",
                                        "name",    "text", "file",   "function", "toolkit",
                                        "targets", "gpu",  "driver", "stream",   NULL};
    uint32_t triple[3];
    bool is_index = is_among(span_of(key), triples);
    if (is_index && !span_is(note->type, "cuscribe")) {
        json_triple(key, triple, log_field_triple(note, key, triple));
        return;
    }
    struct words digits;
    uint64_t number = log_field_number(note, key);
    snprintf(digits.text, sizeof digits.text, "%" PRIu64, number);
    if (!is_index && !is_among(span_of(key), texts) && span_is(value, digits.text))
        json_number(key, number);
    else
        json_text(key, value);
}

void json_note(const struct log_entry *note)
{
    json_text("note", note->type);
    json_seconds("time", note->microseconds);
    for (struct span fields = note->text, key, value; log_take_field(&fields, &key, &value);) {
        struct words name;
        snprintf(name.text, sizeof name.text, "%.*s", SPAN_ARGS(key));
        if (span_is(key, "id"))
            json_id(&note->id);
        else if (is_plain_name(key))
            note_field(note, name.text, value);
    }
}

static void json_printed(const struct log_entry *line)
{
    json_name("site", line->site);
    if (json_text("text", line->text))
        return;
    /* Escaped twice, since json_text() undoes one. */
    struct buffer escaped = {0};
    log_escape(&escaped, line->text);
    json_text("escaped", need_span(&escaped));
    buffer_free(&escaped);
}

void json_line(const struct log_entry *line)
{
    json_seconds("time", line->microseconds);
    json_id(&line->id);
    json_triple("block", line->block, line->has_block);
    json_triple("thread", line->thread, line->has_thread);
    json_printed(line);
    json_bool("newline", line->ended_by_newline);
}

void json_line_object(const char *key, const struct log_entry *line)
{
    json_open(key, '{');
    json_line(line);
    json_close('}');
}

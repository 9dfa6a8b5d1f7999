/* Lines, notes, processes and sets of blocks in JSON. */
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

void json_open_log(const struct log_process *process)
{
    json_open(NULL, '{');
    json_text("path", span_of(process->path));
    json_process(process);
}

static bool is_plain_name(struct span key)
{
    for (size_t i = 0; i < key.size; i++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz_", key.data[i]))
            return false;
    return true;
}

/* A field of a later version is a number if it looks like one. */
static void note_field(const struct log_entry *note, struct span name, struct span value)
{
    struct words label, digits;
    snprintf(label.text, sizeof label.text, "%.*s", SPAN_ARGS(name));
    enum value_type type = log_keys[log_key_named(note->note, name)].type;
    uint32_t triple[3];
    uint64_t number = log_parse_number(value);
    snprintf(digits.text, sizeof digits.text, "%" PRIu64, number);
    if (type == VALUE_LAUNCH)
        json_id(&note->id);
    else if (type == VALUE_TRIPLE)
        json_triple(label.text, triple, log_parse_triple(value, triple));
    else if (type != VALUE_TEXT && span_is(value, digits.text))
        json_number(label.text, number);
    else
        json_text(label.text, value);
}

void json_note(const struct log_entry *note)
{
    json_text("note", note->type);
    json_seconds("time", note->microseconds);
    for (struct span fields = note->text, name, value; log_take_field(&fields, &name, &value);)
        if (is_plain_name(name))
            note_field(note, name, value);
}

void json_line(const struct log_entry *line)
{
    json_seconds("time", line->microseconds);
    json_id(&line->id);
    json_triple("block", line->block, line->has_block);
    json_triple("thread", line->thread, line->has_thread);
    json_name("site", line->site);
    if (!json_text("text", line->text))
        json_bytes("escaped", line->text);
    json_bool("newline", line->ended_by_newline);
}

void json_line_object(const char *key, const struct log_entry *line)
{
    if (!line) {
        json_null(key);
        return;
    }
    json_open(key, '{');
    json_line(line);
    json_close('}');
}

void json_notes(const char *key, const struct notes *notes)
{
    json_open(key, '[');
    QUEUE_EACH (note, &notes->list) {
        json_open(NULL, '{');
        json_note(&note->entry);
        json_close('}');
    }
    json_close(']');
}

void json_extent(const char *key, const struct extent *extent)
{
    if (!extent->known) {
        json_null(key);
        return;
    }
    json_open(key, '{');
    json_triple("low", extent->box.low, true);
    json_triple("high", extent->box.high, true);
    json_close('}');
}

void json_repeats(const struct repeats *repeats)
{
    json_number("count", repeats->count);
    json_extent("blocks", &repeats->blocks);
    json_extent("threads", &repeats->threads);
}

void json_block_set(const char *key, const struct block_set *set, const struct grid *grid)
{
    json_open(key, '{');
    json_number("count", set->count);
    json_open("runs", '[');
    for (size_t i = 0; i < set->run_count; i++) {
        uint32_t block[3];
        json_open(NULL, '{');
        grid_block(grid, set->runs[i].first, block);
        json_triple("first", block, true);
        grid_block(grid, set->runs[i].last, block);
        json_triple("last", block, true);
        json_close('}');
    }
    json_close(']');
    json_close('}');
}

void json_warps(const char *key, uint32_t warps)
{
    json_open(key, '[');
    for (unsigned warp = 0; warp < WARPS_PER_BLOCK; warp++)
        if (warps >> warp & 1)
            json_number(NULL, warp);
    json_close(']');
}

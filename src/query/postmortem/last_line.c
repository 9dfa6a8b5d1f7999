#include "last_line.h"

static const char ellipsis[3] = "...";

static bool is_within_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static uint8_t keep_start(char *to, size_t room, struct span text)
{
    size_t size = text.size;
    if (size > room) {
        for (size = room - sizeof ellipsis; size && is_within_character(text.data[size]);)
            size--;
        memcpy(to + size, ellipsis, sizeof ellipsis);
    }
    memcpy(to, text.data, size);
    return (uint8_t)(size < text.size ? size + sizeof ellipsis : size);
}

static uint8_t keep_end(char *to, size_t room, struct span text)
{
    char *at = to;
    if (text.size > room) {
        text = span_from(text, text.size - room + sizeof ellipsis);
        while (text.size && is_within_character(text.data[0]))
            text = span_from(text, 1);
        at = mempcpy(at, ellipsis, sizeof ellipsis);
    }
    return (uint8_t)((char *)mempcpy(at, text.data, text.size) - to);
}

void last_line_add(struct last_line *last, const struct log_entry *line)
{
    last->lines++;
    if (line->microseconds < last->microseconds)
        return;
    last->microseconds = line->microseconds;
    memcpy(last->block, line->block, sizeof last->block);
    memcpy(last->thread, line->thread, sizeof last->thread);
    last->has_block = line->has_block;
    last->has_thread = line->has_thread;
    last->ended_by_newline = line->ended_by_newline;
    last->site_size = keep_end(last->site, sizeof last->site, line->site);
    last->text_size = keep_start(last->text, sizeof last->text, line->text);
}

void last_line_combine(void *earlier, const void *later)
{
    struct last_line *last = earlier;
    const struct last_line *part = later;
    uint64_t lines = last->lines + part->lines;
    if (part->microseconds >= last->microseconds)
        *last = *part;
    last->lines = lines;
}

struct log_entry last_line_entry(const struct last_line *last, const struct log_id *id)
{
    struct log_entry line = {
        .microseconds = last->microseconds,
        .id = *id,
        .text = {last->text, last->text_size},
        .has_block = last->has_block,
        .has_thread = last->has_thread,
        .ended_by_newline = last->ended_by_newline,
        .site = {last->site, last->site_size},
    };
    memcpy(line.block, last->block, sizeof line.block);
    memcpy(line.thread, last->thread, sizeof line.thread);
    return line;
}

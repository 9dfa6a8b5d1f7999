#include "file.h"

#include <libdeflate.h>
#include <signal.h>
#include <stdlib.h>

#include "file_state.h"

enum { DISK_BLOCK_SIZE = 4096, CLOSING_ATTEMPTS = 3 };

static void append_whole(struct log_file *file, struct log_member *member)
{
    if (!file_can_ever_fit(file, member))
        file_lose(file, LOST_MAX_SIZE, member->lines);
    else if (!file_prepare(file) || !file_make_room(file, member) ||
             !file_write_after_losses(file, member))
        file_lose(file, LOST_DISK, member->lines);
}

/* Under a small max_size, a whole member would be more than trimming may keep. */
static void append_text(struct log_file *file, struct span text)
{
    struct log_member member = {0};
    log_pack(file->packer, text.data, text.size, &member);
    const char *middle = NULL;
    if (file_is_too_coarse(file, &member) && !(middle = memrchr(text.data, '\n', text.size / 2)))
        middle = memchr(text.data, '\n', text.size - 1);
    if (member.bytes.failed)
        file_lose(file, LOST_NO_MEMORY, member.lines);
    else if (!middle && text.size)
        append_whole(file, &member);
    buffer_free(&member.bytes);
    if (middle) {
        size_t half = (size_t)(middle + 1 - text.data);
        append_text(file, (struct span){text.data, half});
        append_text(file, (struct span){middle + 1, text.size - half});
    }
}

static bool append_in_pieces(struct log_file *file, const struct log_member *member)
{
    struct member_index index;
    struct buffer text = {0};
    bool inflated = member_read_header(span_of_buffer(&member->bytes), &index) == MEMBER_VALID &&
                    member_inflate(file->inflater, member->bytes.data, &index, &text);
    if (inflated)
        append_text(file, span_of_buffer(&text));
    buffer_free(&text);
    return inflated;
}

void log_file_append(struct log_file *file, struct log_member *member, uint64_t microseconds)
{
    file->now = microseconds;
    bool coarse = file_is_too_coarse(file, member);
    if (member->bytes.failed || (coarse && !append_in_pieces(file, member))) {
        file_warn(file, OUT_OF_MEMORY);
        file_lose(file, LOST_NO_MEMORY, member->lines);
    } else if (!coarse && member->bytes.size) {
        append_whole(file, member);
    }
}

void log_file_warn_of_memory(struct log_file *file)
{
    file_warn(file, OUT_OF_MEMORY);
}

struct log_file_facts log_file_describe(const struct log_file *file)
{
    return (struct log_file_facts){file->disk.path, file->log_key, file->disk.size,
                                   file->next_number};
}

static void release(struct log_file *file)
{
    disk_close(&file->disk);
    log_packer_free(file->packer);
    libdeflate_free_decompressor(file->inflater);
    buffer_free(&file->head.bytes);
    buffer_free(&file->own.bytes);
    buffer_free(&file->text);
    buffer_free(&file->bytes);
    free(file->dir);
    free(file->name);
    free(file);
}

struct log_file *log_file_create(const char *dir, const char *name, uint64_t max_size,
                                 const struct buffer *head)
{
    struct log_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    file->disk.fd = -1;
    file->dir = strdup(dir);
    file->name = strdup(name);
    file->packer = log_packer_new();
    file->inflater = libdeflate_alloc_decompressor();
    if (file->packer)
        log_pack(file->packer, head->data, head->size, &file->head);
    if (!file->dir || !file->name || !file->packer || !file->inflater || file->head.bytes.failed) {
        release(file);
        return NULL;
    }
    file->log_key = libdeflate_crc32(0, head->data, head->size);
    file_set_max_size(file, max_size);
    signal(SIGXFSZ, SIG_IGN);
    file_prepare(file);
    return file;
}

/* Gives up the newest members, a disk block's worth if there is so much after the head. */
static bool make_closing_room(struct log_file *file)
{
    uint64_t head = file->head.bytes.size, size = file->disk.size;
    return size > head &&
           file_keep_within(file, size - head > DISK_BLOCK_SIZE ? size - DISK_BLOCK_SIZE : head);
}

static bool write_close(struct log_file *file, struct span open_note)
{
    file_note_losses(file);
    buffer_append(&file->text, open_note.data, open_note.size);
    log_note_end(&file->text, FIELDS(field_number(KEY_LINES, file->counts.lines),
                                     field_number(KEY_LOST_LINES, file->counts.lost)));
    return file_write_member(file, file_pack_text(file));
}

struct log_counts log_file_close(struct log_file *file, struct buffer *last_notes,
                                 uint64_t microseconds, char *path)
{
    file->now = microseconds;
    struct span notes = span_of_buffer(last_notes);
    const char *newline = memrchr(notes.data, '\n', notes.size);
    size_t finished = newline ? (size_t)(newline + 1 - notes.data) : 0;
    append_text(file, (struct span){notes.data, finished});

    struct span open_note = {notes.data + finished, notes.size - finished};
    if (last_notes->failed)
        file_warn(file, OUT_OF_MEMORY);
    if (file_prepare(file) && !last_notes->failed)
        for (int attempt = 1; !write_close(file, open_note); attempt++)
            if (attempt == CLOSING_ATTEMPTS || !make_closing_room(file))
                break;
    if (file->disk.fd >= 0 && disk_inspect(&file->disk) == DISK_DELETED) {
        file_forget_content(file);
        file->disk.path[0] = '\0';
    }
    memcpy(path, file->disk.path, strlen(file->disk.path) + 1);
    struct log_counts counts = file->counts;
    counts.capped = file->trimmed_lines;
    release(file);
    return counts;
}

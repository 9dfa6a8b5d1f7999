/*
 * Writes a log, and counts every line that stays out of it. From the top: writing members and
 * `lost` notes; recovery from a file that was deleted or cut short; trimming to max_size; appending
 * and closing.
 */
#include "file.h"

#include <errno.h>
#include <libdeflate.h>
#include <signal.h>
#include <stdlib.h>

#include "base/table.h"
#include "compose.h"
#include "disk.h"
#include "log/entry.h"
#include "log/member.h"
#include "protocol/warning.h"

enum {
    SMALLEST_MAX_SIZE = 16 << 10,
    CLOSING_ROOM =
        1 << 10, /* The part of max_size that is kept for the `lost` and `close` notes. */
    SALVAGE_LIMIT = 256 << 10,
    OPEN_LAUNCH_LIMIT = 1024,
    DISK_BLOCK_SIZE = 4096,
    CLOSING_ATTEMPTS = 3,
};

enum trouble { CANNOT_CREATE, CANNOT_WRITE, DELETED, TRUNCATED, AT_MAX_SIZE, OUT_OF_MEMORY };

struct pending_loss {
    uint64_t lines;
    bool unreported; /* Can be true with no `lines`, if only notes were lost. */
};

struct log_file {
    char *dir, *name;
    struct disk_file disk;
    unsigned warned; /* A bit for each trouble that has had its warning. */
    uint64_t now;    /* The time for our own notes, in microseconds. */

    struct log_member head; /* The first member, kept in case the file has to be begun anew. */
    uint64_t log_key, next_number;
    struct log_counts counts;
    struct pending_loss losses[LOSS_REASON_COUNT]; /* Since the last `lost` note of each cause. */

    /* A third of max_size, or 0 for no limit. The log stays within two thirds, because trim()
     * writes a copy of up to one third beside it. */
    uint64_t third;
    uint64_t trimmed_lines;

    struct log_packer *packer;
    struct libdeflate_decompressor *inflater;
    struct buffer text,
        bytes;             /* Scratch space: our own notes or inflated text, and bytes read back. */
    struct log_member own; /* `text`, once pack_text() has compressed it. */
};

static void warn_once(struct log_file *file, enum trouble trouble)
{
    static const struct {
        const char *before, *after;
        bool has_cause;
    } messages[] = {
        [CANNOT_CREATE] = {"cannot create a log in ", "; output is lost until that works", true},
        [CANNOT_WRITE] = {"cannot write to ", "; output is lost until that works", true},
        [DELETED] = {"the log was deleted while in use; writing it again as ", "", false},
        [TRUNCATED] = {"something cut ", " short; what was cut off is lost", false},
        [AT_MAX_SIZE] = {"", " has reached --max-size; its oldest output is dropped", false},
        [OUT_OF_MEMORY] = {"out of memory; some output is missing from ", "", false},
    };
    if (file->warned & 1u << trouble)
        return;
    file->warned |= 1u << trouble;
    bool has_cause = messages[trouble].has_cause;
    warning("%s%s%s%s%s", messages[trouble].before,
            trouble == CANNOT_CREATE ? file->dir : file->disk.path, has_cause ? ": " : "",
            has_cause ? strerror(errno) : "", messages[trouble].after);
}

static void lose(struct log_file *file, enum loss_reason cause, uint64_t lines)
{
    file->losses[cause].lines += lines;
    file->losses[cause].unreported = true;
    file->counts.lost += lines;
}

/* Writes the log's key, a number and flags into the header of a packed member. */
static bool stamp(const struct log_file *file, struct log_member *member, uint64_t number,
                  unsigned flags)
{
    struct member_index index;
    if (member->bytes.failed ||
        member_read_header(span_of_buffer(&member->bytes), &index) != MEMBER_VALID)
        return false;
    index.log_key = file->log_key;
    index.number = number;
    index.flags |= flags;
    member_write_header(member->bytes.data, &index);
    return true;
}

static bool write_member(struct log_file *file, struct log_member *member)
{
    if (!stamp(file, member, file->next_number, 0)) {
        warn_once(file, OUT_OF_MEMORY);
        return false;
    }
    if (!disk_append(&file->disk, span_of_buffer(&member->bytes))) {
        warn_once(file, CANNOT_WRITE);
        return false;
    }
    file->next_number++;
    file->counts.lines += member->lines;
    return true;
}

static struct log_member *pack_text(struct log_file *file)
{
    log_pack(file->packer, file->text.data, file->text.size, &file->own);
    file->own.bytes.failed |= file->text.failed;
    return &file->own;
}

static void note_loss(struct log_file *file, enum loss_reason cause, uint64_t lines)
{
    log_note(&file->text, NOTE_LOST, file->now,
             FIELDS(field_text(KEY_ID, "?#?"), field_loss_reason(cause),
                    field_number(KEY_LINES, lines)));
}

/* Replaces `file->text` with a `lost` note for each unreported loss. */
static void note_losses(struct log_file *file)
{
    buffer_clear(&file->text);
    for (enum loss_reason cause = 0; cause < LOSS_REASON_COUNT; cause++)
        if (file->losses[cause].unreported)
            note_loss(file, cause, file->losses[cause].lines);
}

static bool report_losses(struct log_file *file)
{
    note_losses(file);
    if (file->text.size && !write_member(file, pack_text(file)))
        return false;
    memset(file->losses, 0, sizeof file->losses);
    return true;
}

/* Writes the pending `lost` notes and the member, both or neither. Otherwise a nearly full disk,
 * which has room for the small notes but for no member, would fill up with those notes. */
static bool write_after_losses(struct log_file *file, struct log_member *member)
{
    uint64_t size = file->disk.size, number = file->next_number;
    struct pending_loss losses[LOSS_REASON_COUNT];
    memcpy(losses, file->losses, sizeof losses);
    if (report_losses(file) && write_member(file, member))
        return true;
    disk_truncate(&file->disk, size);
    file->next_number = number;
    memcpy(file->losses, losses, sizeof losses);
    return false;
}

/* Copies a deleted log, which our descriptor can still read, to a new file. If that fails, the next
 * append tries again. */
static void restore_deleted(struct log_file *file)
{
    struct disk_file copy;
    if (!disk_create(&copy, file->dir, file->name) || !disk_append_tail(&copy, &file->disk, 0)) {
        warn_once(file, CANNOT_CREATE);
        disk_remove(&copy);
        return;
    }
    disk_close(&file->disk);
    file->disk = copy;
    warn_once(file, DELETED);
}

/* Counts everything so far as lost. That includes earlier losses, whose `lost` notes are
 * gone too. */
static void forget_content(struct log_file *file)
{
    uint64_t lost = file->counts.lost + file->counts.lines;
    memset(file->losses, 0, sizeof file->losses);
    file->counts = (struct log_counts){0};
    file->trimmed_lines = 0;
    lose(file, LOST_DISK, lost);
}

static bool read_index(struct log_file *file, uint64_t at, struct member_index *index)
{
    return at < file->disk.size && disk_read(&file->disk, at, MEMBER_HEADER_LIMIT, &file->bytes) &&
           member_read_header(span_of_buffer(&file->bytes), index) == MEMBER_VALID;
}

/* Cuts the file back to the whole members within `size`, and counts the lines of the others as
 * lost. */
static bool keep_within(struct log_file *file, uint64_t size)
{
    uint64_t end = 0, lines = 0;
    for (struct member_index index; read_index(file, end, &index) && end + index.size <= size;) {
        end += index.size;
        lines += index.lines;
        file->next_number = index.number + 1;
    }
    if (end) {
        lose(file, LOST_DISK, file->counts.lines - lines);
        file->counts.lines = lines;
    } else {
        forget_content(file);
    }
    return disk_truncate(&file->disk, end);
}

/* Creates or repairs the file as needed. Returns whether there now is a file that starts with the
 * head. */
static bool prepare(struct log_file *file)
{
    if (file->disk.fd < 0 && !disk_create(&file->disk, file->dir, file->name)) {
        warn_once(file, CANNOT_CREATE);
        return false;
    }
    enum disk_state state = disk_inspect(&file->disk);
    if (state == DISK_TRUNCATED) {
        warn_once(file, TRUNCATED);
        keep_within(file, file->disk.size);
    } else if (state == DISK_DELETED) {
        restore_deleted(file);
    }
    if (file->disk.size)
        return true;
    file->next_number = 0;
    return write_member(file, &file->head);
}

/* The notes that trim() rescues from the members it drops, because the rest of the log needs them.
 * A zeroed struct with a `limit`, in bytes, is ready for use. */
struct salvage {
    size_t limit;
    struct buffer lasting; /* Notes about the process: its GPUs, errors, asserts. */
    struct table launches; /* The notes of the launches that have not ended, as strings. */
};

static void keep_note(struct buffer *out, struct span note, size_t limit)
{
    if (out->size + note.size >= limit)
        return;
    buffer_append(out, note.data, note.size);
    buffer_puts(out, "\n");
}

static void track_launch(struct salvage *salvage, const struct log_entry *note)
{
    uint64_t key = span_hash(note->id.text, 0);
    free(table_remove(&salvage->launches, key));
    if (note->note == NOTE_END || salvage->launches.count >= OPEN_LAUNCH_LIMIT)
        return;
    char *copy = strndup(note->whole.data, note->whole.size);
    if (copy && !table_put(&salvage->launches, key, copy))
        free(copy);
}

static void salvage_add(struct salvage *salvage, struct span text)
{
    struct log_entry note;
    for (struct span line; span_take_line(&text, &line);) {
        if (line.data[0] != '#' || !log_parse(line, &note))
            continue;
        if (log_notes[note.note].life == LIFE_OF_LAUNCH)
            track_launch(salvage, &note);
        else if (log_notes[note.note].life == LIFE_OF_LOG)
            keep_note(&salvage->lasting, line, salvage->limit / 2);
    }
}

/* Appends the rescued notes to `out`, and frees the salvage. */
static void salvage_finish(struct salvage *salvage, struct buffer *out)
{
    size_t cursor = 0;
    for (const char *note; (note = table_next(&salvage->launches, &cursor));)
        keep_note(&salvage->lasting, span_of(note), salvage->limit);
    if (!salvage->lasting.failed)
        buffer_append(out, salvage->lasting.data, salvage->lasting.size);
    buffer_free(&salvage->lasting);
    table_free(&salvage->launches, free);
}

/* The members between the head and `end`, which trimming drops. */
struct dropped {
    uint64_t end, last_number, lines;
};

static struct dropped pick_oldest(struct log_file *file, uint64_t keep, struct salvage *salvage)
{
    struct dropped dropped = {.end = file->head.bytes.size};
    struct member_index index;
    while (file->disk.size - dropped.end > keep && read_index(file, dropped.end, &index)) {
        if (index.notes && disk_read(&file->disk, dropped.end, index.size, &file->bytes) &&
            file->bytes.size == index.size &&
            member_inflate(file->inflater, file->bytes.data, &index, &file->text))
            salvage_add(salvage, span_of_buffer(&file->text));
        dropped.end += index.size;
        dropped.lines += index.lines;
        dropped.last_number = index.number;
    }
    return dropped;
}

/* Drops the oldest members. A shorter copy is renamed over the log, so that neither a reader nor a
 * crash ever finds the log half trimmed. */
static bool trim(struct log_file *file)
{
    struct salvage salvage = {.limit = file->third / 8};
    if (salvage.limit > SALVAGE_LIMIT)
        salvage.limit = SALVAGE_LIMIT;
    uint64_t overhead = file->head.bytes.size + 2 * salvage.limit + CLOSING_ROOM;
    struct dropped dropped =
        pick_oldest(file, overhead < file->third ? file->third - overhead : 0, &salvage);
    buffer_clear(&file->text);
    salvage_finish(&salvage, &file->text);
    note_loss(file, LOST_MAX_SIZE, file->trimmed_lines + dropped.lines);
    if (!dropped.last_number ||
        !stamp(file, pack_text(file), dropped.last_number, MEMBER_AFTER_GAP))
        return false;

    struct disk_file copy;
    if (!disk_create_beside(&copy, &file->disk) ||
        !disk_append(&copy, span_of_buffer(&file->head.bytes)) ||
        !disk_append(&copy, span_of_buffer(&file->own.bytes)) ||
        !disk_append_tail(&copy, &file->disk, dropped.end) || !disk_replace(&file->disk, &copy)) {
        warn_once(file, CANNOT_WRITE);
        disk_remove(&copy);
        return false;
    }
    warn_once(file, AT_MAX_SIZE);
    file->trimmed_lines += dropped.lines;
    file->counts.lines -= dropped.lines;
    file->counts.lost += dropped.lines;
    return true;
}

/* Whether the member would fit after trim(), which frees a third of max_size, or less if the head
 * alone takes more than a third. */
static bool can_ever_fit(const struct log_file *file, const struct log_member *member)
{
    uint64_t needed = member->bytes.size + CLOSING_ROOM;
    return !file->third ||
           (needed <= file->third && file->head.bytes.size + 2 * needed <= 2 * file->third);
}

static bool fits(const struct log_file *file, const struct log_member *member)
{
    return !file->third || file->disk.size + member->bytes.size + CLOSING_ROOM <= 2 * file->third;
}

static bool is_too_large_to_trim(const struct log_file *file, const struct log_member *member)
{
    return file->third && member->bytes.size > file->third / 4;
}

static bool make_room(struct log_file *file, const struct log_member *member)
{
    return fits(file, member) || trim(file);
}

static void append_whole(struct log_file *file, struct log_member *member)
{
    if (!can_ever_fit(file, member))
        lose(file, LOST_MAX_SIZE, member->lines);
    else if (!prepare(file) || !make_room(file, member) || !write_after_losses(file, member))
        lose(file, LOST_DISK, member->lines);
}

/* Packs and appends text. Under a small max_size the text is halved until its members are small
 * enough for trim(), which keeps or drops only whole members. */
static void append_text(struct log_file *file, struct span text)
{
    struct log_member member = {0};
    log_pack(file->packer, text.data, text.size, &member);
    const char *middle = NULL;
    if (is_too_large_to_trim(file, &member) && !(middle = memrchr(text.data, '\n', text.size / 2)))
        middle = memchr(text.data, '\n', text.size - 1);
    if (member.bytes.failed)
        lose(file, LOST_NO_MEMORY, member.lines);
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
    bool is_too_large = is_too_large_to_trim(file, member);
    if (member->bytes.failed || (is_too_large && !append_in_pieces(file, member))) {
        warn_once(file, OUT_OF_MEMORY);
        lose(file, LOST_NO_MEMORY, member->lines);
    } else if (!is_too_large && member->bytes.size) {
        append_whole(file, member);
    }
}

void log_file_warn_of_memory(struct log_file *file)
{
    warn_once(file, OUT_OF_MEMORY);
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
    file->third = (max_size && max_size < SMALLEST_MAX_SIZE ? SMALLEST_MAX_SIZE : max_size) / 3;
    signal(SIGXFSZ, SIG_IGN);
    prepare(file);
    return file;
}

/* Makes room for the `close` note on a full disk: gives up a disk block's worth of the newest
 * members, but never the head. */
static bool make_closing_room(struct log_file *file)
{
    uint64_t head = file->head.bytes.size, size = file->disk.size;
    return size > head &&
           keep_within(file, size - head > DISK_BLOCK_SIZE ? size - DISK_BLOCK_SIZE : head);
}

static bool write_close(struct log_file *file, struct span open_note)
{
    note_losses(file);
    buffer_append(&file->text, open_note.data, open_note.size);
    log_note_end(&file->text, FIELDS(field_number(KEY_LINES, file->counts.lines),
                                     field_number(KEY_LOST_LINES, file->counts.lost)));
    return write_member(file, pack_text(file));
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
        warn_once(file, OUT_OF_MEMORY);
    if (prepare(file) && !last_notes->failed)
        for (int attempt = 1; !write_close(file, open_note); attempt++)
            if (attempt == CLOSING_ATTEMPTS || !make_closing_room(file))
                break;
    if (file->disk.fd >= 0 && disk_inspect(&file->disk) == DISK_DELETED) {
        forget_content(file);
        file->disk.path[0] = '\0';
    }
    if (!file->disk.size) /* The empty file stays, as the only sign that a full disk allows. */
        file->disk.path[0] = '\0';
    memcpy(path, file->disk.path, strlen(file->disk.path) + 1);
    struct log_counts counts = file->counts;
    counts.capped = file->trimmed_lines;
    release(file);
    return counts;
}

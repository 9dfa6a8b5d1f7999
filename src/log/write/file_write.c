/* Numbers members and gets them into the file, counting whatever stays out. */
#include <errno.h>

#include "file_state.h"
#include "protocol/warning.h"

void file_warn(struct log_file *file, enum trouble trouble)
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

void file_lose(struct log_file *file, enum loss_reason cause, uint64_t lines)
{
    file->losses[cause].lines += lines;
    file->losses[cause].unreported = true;
    file->counts.lost += lines;
}

bool file_stamp(const struct log_file *file, struct log_member *member, uint64_t number,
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

bool file_write_member(struct log_file *file, struct log_member *member)
{
    if (!file_stamp(file, member, file->next_number, 0)) {
        file_warn(file, OUT_OF_MEMORY);
        return false;
    }
    if (!disk_append(&file->disk, span_of_buffer(&member->bytes))) {
        file_warn(file, CANNOT_WRITE);
        return false;
    }
    file->next_number++;
    file->counts.lines += member->lines;
    return true;
}

struct log_member *file_pack_text(struct log_file *file)
{
    log_pack(file->packer, file->text.data, file->text.size, &file->own);
    file->own.bytes.failed |= file->text.failed;
    return &file->own;
}

void file_note_loss(struct log_file *file, enum loss_reason cause, uint64_t lines)
{
    log_note(&file->text, NOTE_LOST, file->now,
             FIELDS(field_text(KEY_ID, "?#?"), field_loss_reason(cause),
                    field_number(KEY_LINES, lines)));
}

void file_note_losses(struct log_file *file)
{
    buffer_clear(&file->text);
    for (enum loss_reason cause = 0; cause < LOSS_REASON_COUNT; cause++)
        if (file->losses[cause].unreported)
            file_note_loss(file, cause, file->losses[cause].lines);
}

static bool report_losses(struct log_file *file)
{
    file_note_losses(file);
    if (file->text.size && !file_write_member(file, file_pack_text(file)))
        return false;
    memset(file->losses, 0, sizeof file->losses);
    return true;
}

/* Writes both or neither. Otherwise a nearly full disk, which has room for the small `lost` notes
 * but for no member, would fill up with those notes. */
bool file_write_after_losses(struct log_file *file, struct log_member *member)
{
    uint64_t size = file->disk.size, number = file->next_number;
    struct loss losses[LOSS_REASON_COUNT];
    memcpy(losses, file->losses, sizeof losses);
    if (report_losses(file) && file_write_member(file, member))
        return true;
    disk_truncate(&file->disk, size);
    file->next_number = number;
    memcpy(file->losses, losses, sizeof losses);
    return false;
}

#include "pack.h"

#include <endian.h>
#include <libdeflate.h>
#include <stdlib.h>

#include "deflate.h"
#include "log/member.h"

struct log_packer {
    struct deflater deflater;
    char kernels[MEMBER_KERNELS_LIMIT];
    struct member_index index;
    struct span last_id;
};

struct log_packer *log_packer_new(void)
{
    return malloc(sizeof(struct log_packer));
}

void log_packer_free(struct log_packer *packer)
{
    free(packer);
}

static void index_entry(struct log_packer *packer, uint64_t microseconds, const struct log_id *id)
{
    struct member_index *index = &packer->index;
    if (microseconds < index->earliest)
        index->earliest = microseconds;
    if (microseconds > index->latest)
        index->latest = microseconds;
    if (!id->text.size || span_equal(id->text, packer->last_id) || index->flags & MEMBER_UNLISTED)
        return;
    packer->last_id = id->text;
    if (!member_list_launch(packer->kernels, &index->kernels.size, id))
        index->flags |= MEMBER_UNLISTED;
}

static void index_note(struct log_packer *packer, struct span line)
{
    struct log_entry note;
    bool valid = log_parse(line, &note);
    if (valid)
        index_entry(packer, note.microseconds, &note.id);
    bool of_launch = valid && log_notes[note.note].life == LIFE_OF_LAUNCH;
    packer->index.flags |= of_launch ? MEMBER_LAUNCH_NOTES : MEMBER_OTHER_NOTES;
    packer->index.notes++;
}

static void index_text(struct log_packer *packer, struct span text)
{
    packer->index = (struct member_index){
        .text_size = text.size, .earliest = UINT64_MAX, .kernels = {packer->kernels, 0}};
    packer->last_id = span_of("");

    /* A warp's lines have the same time and launch, so a line that starts like the last
     * is skipped. */
    struct span start = span_of("");
    for (struct span line; span_take_line(&text, &line);) {
        if (line.data[0] == '#') {
            index_note(packer, line);
            continue;
        }
        packer->index.lines++;
        if (start.size && line.size > start.size && !memcmp(line.data, start.data, start.size))
            continue;
        uint64_t microseconds;
        struct log_id id;
        start = (struct span){line.data, log_parse_line_start(line, &microseconds, &id)};
        if (start.size)
            index_entry(packer, microseconds, &id);
        else
            packer->index.flags |= MEMBER_UNLISTED;
    }
}

void log_pack(struct log_packer *packer, const char *text, size_t size, struct log_member *member)
{
    struct member_index *index = &packer->index;
    index_text(packer, (struct span){text, size});
    member->lines = index->lines;
    buffer_clear(&member->bytes);
    if (!size)
        return;

    struct buffer *bytes = &member->bytes;
    size_t header = member_header_size(index);
    if (size > MEMBER_TEXT_LIMIT || !buffer_reserve(bytes, header)) {
        bytes->failed = true;
        return;
    }
    bytes->size = header;
    deflate_text(&packer->deflater, (struct span){text, size}, bytes);
    uint32_t trailer[] = {htole32(libdeflate_crc32(0, text, size)), htole32((uint32_t)size)};
    buffer_append(bytes, trailer, sizeof trailer);
    index->size = bytes->size;
    member_write_header(bytes->data, index);
}

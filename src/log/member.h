/* The gzip member of a log, with the index in its extra field. See docs/log-format.md. */
#ifndef CUSCRIBE_LOG_MEMBER_H
#define CUSCRIBE_LOG_MEMBER_H

#include "entry.h"

#define GZIP_MAGIC "\x1f\x8b\x08"

enum {
    MEMBER_FIXED_SIZE = 62, /* The header up to its list of kernels. */
    MEMBER_KERNELS_LIMIT = 4096,
    MEMBER_CHECK_SIZE = 4,
    MEMBER_HEADER_LIMIT = MEMBER_FIXED_SIZE + MEMBER_KERNELS_LIMIT + MEMBER_CHECK_SIZE,
    MEMBER_TRAILER_SIZE = 8,
    MEMBER_TEXT_LIMIT = 1 << 30,
};

enum member_flag {
    MEMBER_LAUNCH_NOTES = 1, /* The member has `launch` or `end` notes. */
    MEMBER_OTHER_NOTES = 2,
    MEMBER_UNLISTED = 4, /* The member has lines that its list of kernels does not cover. */
    MEMBER_AFTER_GAP = 8 /* Earlier members were dropped for max_size, as a note here says. */
};

/* What a member's header says, so that a reader can skip the member without inflating it. */
struct member_index {
    uint64_t flags;
    uint64_t size; /* Of the whole member, header and trailer included. */
    uint64_t text_size;
    uint64_t lines;
    uint64_t notes;
    uint64_t log_key; /* The same in all members of one log. */
    uint64_t number;
    uint64_t earliest, latest; /* The times of the member's entries, in microseconds. */
    struct span kernels;       /* Which launches printed here; read it with member_take_kernel(). */
};

struct member_kernel {
    struct span name;
    uint64_t first, last; /* Bounds of the launch numbers. */
};

static inline size_t member_header_size(const struct member_index *index)
{
    return MEMBER_FIXED_SIZE + index->kernels.size + MEMBER_CHECK_SIZE;
}

/* Writes member_header_size() bytes. `to` may be the header that `index` was read from. */
void member_write_header(char *to, const struct member_index *index);

enum member_reading {
    MEMBER_VALID,
    MEMBER_SHORT,   /* The bytes end within what may be a header. */
    MEMBER_FOREIGN, /* Not one of our headers, or a damaged one. */
};

enum member_reading member_read_header(struct span bytes, struct member_index *index);

/* Whether the bytes start like one of our headers, even a damaged or incomplete one. */
bool member_resembles(struct span bytes);

/* Widens `list`, which has a range of launch numbers for each kernel and `*size` bytes in use, to
 * cover launch `id`. False if the list is full. */
bool member_list_launch(char list[MEMBER_KERNELS_LIMIT], size_t *size, const struct log_id *id);

bool member_take_kernel(struct span *list, struct member_kernel *kernel);

struct libdeflate_decompressor;

/* Replaces `text` with the content of the whole member at `bytes`. False if the member
 * is damaged. */
bool member_inflate(struct libdeflate_decompressor *inflater, const char *bytes,
                    const struct member_index *index, struct buffer *text);

#endif

/* The layout of a fatbin: a header, then entries, each followed by its payload. */
#ifndef CUSCRIBE_FATBIN_FORMAT_H
#define CUSCRIBE_FATBIN_FORMAT_H

#include <stdint.h>

/* The magic numbers are strings, so that strncmp() stops at the end of a very short PTX text. */
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"
#define FATBIN_MAGIC "\x50\xed\x55\xba"

enum { MAGIC_SIZE = 4, WRAPPER_VERSION_LINKED = 2 };
enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_LTO = 8, ENTRY_GROUP = 0x100 };
enum { ENTRY_VERSION = 0x101, FATBIN_ALIGNMENT = 8 };

enum {
    FLAG_64_BIT = 0x1,
    FLAG_LINUX = 0x10,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ONE_ARCHITECTURE = 0x100000, /* sm_90a */
    FLAG_ONE_FAMILY = 0x200000,       /* sm_100f */
    FLAGS_COMPRESSED = FLAG_LZ4 | FLAG_ZSTD,
};

struct fatbin_wrapper {
    char magic[MAGIC_SIZE];
    uint32_t version;
    const void *fatbin;
    const void *const *link_inputs;
};

struct fatbin_header {
    char magic[MAGIC_SIZE];
    uint16_t version;
    uint16_t header_size;
    uint64_t entries_size;
};

struct fatbin_entry {
    uint16_t kind;
    uint16_t version;
    union {
        uint32_t header_size;
        uint32_t member_offset; /* In a group: where the code is in the unpacked payload. */
    };
    uint64_t padded_size;
    uint32_t compressed_size;
    uint32_t options_offset;
    uint16_t code_minor;
    uint16_t code_major;
    uint32_t sm;
    uint32_t name_offset;
    uint32_t name_size;
    uint64_t flags;
    uint64_t reserved;
    uint64_t unpacked_size;
};

/* An entry's `options_offset` leads to this struct, which locates the text of its compiler options.
 * A NUL and padding follow that text, as they follow a name. */
struct fatbin_options {
    uint32_t offset;
    uint32_t size;
};

/*
 * nvcc --concat compresses several cubins, or several PTX texts, as the payload of one ENTRY_GROUP.
 * That entry's `options_offset` leads to this struct. Then comes each member's header, with name
 * and options.
 */
struct fatbin_group {
    uint32_t member_count;
    uint32_t size; /* Of this struct and the members' headers. */
};

static inline uint64_t fatbin_padded(uint64_t size)
{
    return (size + FATBIN_ALIGNMENT - 1) / FATBIN_ALIGNMENT * FATBIN_ALIGNMENT;
}

#endif

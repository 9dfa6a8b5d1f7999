#include "member.h"

#include <endian.h>
#include <libdeflate.h>

/* The fixed part of a gzip header: magic, deflate, the flag FEXTRA, no time, no hints, Unix. */
static const char gzip_start[10] = GZIP_MAGIC "\x04\0\0\0\0\0\x03";
static const char subfield_name[2] = "CS";

enum { EXTRA_SIZE_AT = 10, SUBFIELD_AT = 12, SUBFIELD_SIZE_AT = 14, FIELDS_AT = 16 };
enum { KERNEL_FIRST_AT = 0, KERNEL_LAST_AT = 8, KERNEL_NAME_AT = 16 };

static const struct {
    size_t offset, width;
} fields[] = {
    {offsetof(struct member_index, flags), 2},     {offsetof(struct member_index, size), 4},
    {offsetof(struct member_index, text_size), 4}, {offsetof(struct member_index, lines), 4},
    {offsetof(struct member_index, notes), 4},     {offsetof(struct member_index, log_key), 4},
    {offsetof(struct member_index, number), 8},    {offsetof(struct member_index, earliest), 8},
    {offsetof(struct member_index, latest), 8},
};

static void store(char *to, uint64_t value, size_t width)
{
    value = htole64(value);
    memcpy(to, &value, width);
}

static uint64_t load(const char *from, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, from, width);
    return le64toh(value);
}

void member_write_header(char *to, const struct member_index *index)
{
    size_t size = member_header_size(index);
    memcpy(to, gzip_start, sizeof gzip_start);
    store(to + EXTRA_SIZE_AT, size - SUBFIELD_AT, 2);
    memcpy(to + SUBFIELD_AT, subfield_name, sizeof subfield_name);
    store(to + SUBFIELD_SIZE_AT, size - FIELDS_AT, 2);
    char *at = to + FIELDS_AT;
    for (size_t i = 0; i < sizeof fields / sizeof *fields; at += fields[i++].width)
        store(at, *(const uint64_t *)((const char *)index + fields[i].offset), fields[i].width);
    memmove(at, index->kernels.data, index->kernels.size);
    size_t checked = size - MEMBER_CHECK_SIZE;
    store(to + checked, libdeflate_crc32(0, to, checked), MEMBER_CHECK_SIZE);
}

static bool has_our_start(struct span bytes)
{
    size_t known = bytes.size < sizeof gzip_start ? bytes.size : sizeof gzip_start;
    return memcmp(bytes.data, gzip_start, known) == 0;
}

static bool has_our_subfield(struct span bytes)
{
    return bytes.size >= FIELDS_AT &&
           memcmp(bytes.data + SUBFIELD_AT, subfield_name, sizeof subfield_name) == 0 &&
           SUBFIELD_AT + load(bytes.data + EXTRA_SIZE_AT, 2) ==
               FIELDS_AT + load(bytes.data + SUBFIELD_SIZE_AT, 2);
}

bool member_resembles(struct span bytes)
{
    return bytes.size && (has_our_start(bytes) || has_our_subfield(bytes));
}

enum member_reading member_read_header(struct span bytes, struct member_index *index)
{
    if (!has_our_start(bytes))
        return MEMBER_FOREIGN;
    if (bytes.size < FIELDS_AT)
        return MEMBER_SHORT;
    size_t size = SUBFIELD_AT + load(bytes.data + EXTRA_SIZE_AT, 2);
    if (!has_our_subfield(bytes) || size < MEMBER_FIXED_SIZE + MEMBER_CHECK_SIZE ||
        size > MEMBER_HEADER_LIMIT)
        return MEMBER_FOREIGN;
    if (bytes.size < size)
        return MEMBER_SHORT;
    size_t checked = size - MEMBER_CHECK_SIZE;
    if (load(bytes.data + checked, MEMBER_CHECK_SIZE) != libdeflate_crc32(0, bytes.data, checked))
        return MEMBER_FOREIGN;

    const char *at = bytes.data + FIELDS_AT;
    for (size_t i = 0; i < sizeof fields / sizeof *fields; at += fields[i++].width)
        *(uint64_t *)((char *)index + fields[i].offset) = load(at, fields[i].width);
    index->kernels = (struct span){at, checked - MEMBER_FIXED_SIZE};
    bool possible =
        index->size > size + MEMBER_TRAILER_SIZE && index->text_size <= MEMBER_TEXT_LIMIT;
    return possible ? MEMBER_VALID : MEMBER_FOREIGN;
}

bool member_take_kernel(struct span *list, struct member_kernel *kernel)
{
    if (list->size <= KERNEL_NAME_AT)
        return false;
    kernel->first = load(list->data + KERNEL_FIRST_AT, 8);
    kernel->last = load(list->data + KERNEL_LAST_AT, 8);
    *list = (struct span){list->data + KERNEL_NAME_AT, list->size - KERNEL_NAME_AT};
    return span_take_line(list, &kernel->name);
}

bool member_list_launch(char list[MEMBER_KERNELS_LIMIT], size_t *size, const struct log_id *id)
{
    struct span rest = {list, *size};
    char *entry = list;
    for (struct member_kernel kernel; member_take_kernel(&rest, &kernel);
         entry = list + *size - rest.size) {
        if (!span_equal(kernel.name, id->kernel))
            continue;
        if (id->number < kernel.first)
            store(entry + KERNEL_FIRST_AT, id->number, 8);
        if (id->number > kernel.last)
            store(entry + KERNEL_LAST_AT, id->number, 8);
        return true;
    }
    size_t entry_size = KERNEL_NAME_AT + id->kernel.size + 1;
    if (entry_size > MEMBER_KERNELS_LIMIT - *size)
        return false;
    store(entry + KERNEL_FIRST_AT, id->number, 8);
    store(entry + KERNEL_LAST_AT, id->number, 8);
    memcpy(entry + KERNEL_NAME_AT, id->kernel.data, id->kernel.size);
    entry[entry_size - 1] = '\n';
    *size += entry_size;
    return true;
}

bool member_inflate(struct libdeflate_decompressor *inflater, const char *bytes,
                    const struct member_index *index, struct buffer *text)
{
    buffer_clear(text);
    size_t used = 0;
    if (!buffer_reserve(text, index->text_size) ||
        libdeflate_gzip_decompress_ex(inflater, bytes, index->size, text->data, index->text_size,
                                      &used, NULL) != LIBDEFLATE_SUCCESS ||
        used != index->size)
        return false;
    text->size = index->text_size;
    return true;
}

#include "fake_fatbin.h"

#include <lz4.h>
#include <zstd.h>

static size_t store(char *to, size_t room, uint64_t flags, const void *code, size_t size)
{
    if (flags & FLAG_ZSTD)
        return ZSTD_compress(to, room, code, size, 1);
    if (flags & FLAG_LZ4)
        return (size_t)LZ4_compress_default(code, to, (int)size, (int)room);
    memcpy(to, code, size);
    return size;
}

void fake_fatbin_add(struct buffer *fatbin, uint16_t kind, unsigned sm, uint64_t flags,
                     const void *code, size_t size)
{
    struct fatbin_header header = {FATBIN_MAGIC, 1, sizeof header, 0};
    struct fatbin_entry entry = {
        .kind = kind, .header_size = sizeof entry, .sm = sm, .flags = flags};
    if (!fatbin->size)
        buffer_append(fatbin, &header, sizeof header);
    size_t room = 2 * size + 128;
    char *at = buffer_reserve(fatbin, sizeof entry + room);
    if (!at)
        return;
    size_t stored = store(memset(at + sizeof entry, 0, room), room, flags, code, size);
    entry.padded_size = (stored + 7) / 8 * 8;
    if (flags & FLAGS_COMPRESSED) {
        entry.compressed_size = (uint32_t)stored;
        entry.unpacked_size = size;
    }
    memcpy(at, &entry, sizeof entry);
    fatbin->size += sizeof entry + entry.padded_size;
    header.entries_size = fatbin->size - sizeof header;
    memcpy(fatbin->data, &header, sizeof header);
}

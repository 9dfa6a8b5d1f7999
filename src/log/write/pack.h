/* Indexes and compresses text into a gzip member. */
#ifndef CUSCRIBE_LOG_PACK_H
#define CUSCRIBE_LOG_PACK_H

#include <stdint.h>

#include "base/buffer.h"

/* One thread's compressor. */
struct log_packer;

/* Compressed, indexed text that has no member number yet. A zeroed struct is ready for use. */
struct log_member {
    struct buffer bytes;
    uint64_t lines; /* Output lines; notes do not count. */
};

struct log_packer *log_packer_new(void);
void log_packer_free(struct log_packer *packer);

/* Replaces the member's content with whole lines and notes. If memory runs out, `bytes.failed`
 * is set, and log_file_append() counts the lines as lost. Readers hold a member at a time and skip
 * by whole members, so 256 KiB to 1 MiB of text suits them best. */
void log_pack(struct log_packer *packer, const char *text, size_t size, struct log_member *member);

#endif

/* Chooses the launches whose arrays the report draws. Reading values takes several times as long as
 * checking lines, so of long logs only a sample is read: each kernel's first launches, and those up
 * to the first NaN. */
#ifndef CUSCRIBE_CLI_REPORT_SAMPLE_H
#define CUSCRIBE_CLI_REPORT_SAMPLE_H

#include "query/lines/trail.h"
#include "query/values/printed.h"

enum { SAMPLE_KERNELS = 32, SAMPLE_LAUNCHES = 64 };

/* The most text that is read of all logs or of a launch, and of a single block. */
enum { SAMPLE_WHOLE_BYTES = 4 << 20, SAMPLE_BLOCK_BYTES = 8 << 20 };

/* Rows of short numbers are many in little text, so each reading has a limit on numbers too. */
enum { SAMPLE_NUMBERS = 1 << 18 };

struct sampled_kernel {
    struct kept *first; /* Its first line, with the first block of that launch. */
    size_t launches;    /* How many of its first launches are in the sample so far. */
};

struct sample {
    struct query query; /* Its items are the slices of the launches in the sample. */
    struct trail *trail;
    struct shelf shelf;
    uint64_t lines, bytes, launches;
    uint64_t whole_bytes; /* SAMPLE_WHOLE_BYTES, until sample_narrow() lowers it. */
    struct kept *nan;     /* The earliest line with a NaN, or NULL. */
    uint64_t nan_position;
    struct kept *hidden_nan; /* The earliest that the filters left out, if that is before `nan`. */

    struct sampled_kernel kernels[SAMPLE_KERNELS]; /* In the order in which they first printed. */
    size_t kernel_count;
    struct sampled_kernel *lacks_block; /* The latest kernel, while its `first` has no block. */
    struct printed printed;
};

/* The lines of one launch, or of one of its blocks. `filter` reads them, and points at `stretch`.
 */
struct sample_part {
    struct filter filter;
    struct log_stretch stretch;
    uint64_t bytes; /* Of the launch; of all logs while those are read whole. */
    bool is_one_block;
    bool lacks_blocks; /* It is one block, and the launch has other lines. */
    uint32_t block[3];
};

/* sample_new() does not read the logs. The caller passes it the lines of one pass, each after
 * trail_add(), and then every launch of the trail's timeline. sample_add_line() returns whether
 * the line is now `nan`. Lines that fail the filter go to sample_add_hidden_line(). */
struct sample *sample_new(struct log_reader *logs, const struct filter *filter,
                          struct trail *trail);
bool sample_add_line(struct sample *sample, const struct log_record *line);
void sample_add_hidden_line(struct sample *sample, const struct log_record *line);
void sample_add_launch(struct sample *sample, size_t place, const struct log_id *id,
                       const struct launch_slice *slice);
void sample_free(struct sample *sample);

static inline bool sample_is_everything(const struct sample *sample)
{
    return sample->bytes <= sample->whole_bytes;
}

enum sampling { SAMPLE_ABSENT, SAMPLE_TOO_LONG, SAMPLE_FOUND };

/* Sets `*part` to a launch of the kernel and the log of `line`, or if that launch is too long, to
 * its block like that of `line`. */
enum sampling sample_find(struct sample *sample, const struct kept *line, uint64_t launch,
                          struct sample_part *part);

/* Call it when `bytes` of text had too many numbers. From then on, sample_find() gives less. False
 * if it did so already. */
bool sample_narrow(struct sample *sample, uint64_t bytes);

#endif

/* Finds the code that the driver would run among what an application hands to a load call. */
#ifndef CUSCRIBE_FATBIN_H
#define CUSCRIBE_FATBIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/span.h"

enum code_kind { CODE_CUBIN, CODE_PTX, CODE_LTO };

/* What an application hands to a load call: a fatbin wrapper, a fatbin, a cubin or PTX. */
struct image {
    const void *data;
    size_t size; /* IMAGE_SIZE_UNKNOWN for a load from memory, which carries no length. */
};

#define IMAGE_SIZE_UNKNOWN SIZE_MAX

/* A bare cubin, bare PTX, or one entry of a fatbin. Its pointers lead into the image. */
struct code {
    enum code_kind kind;
    unsigned sm;      /* 90 for sm_90. */
    uint64_t flags;   /* The FLAG_ bits of fatbin_format.h: compression, and `a` or `f` targets. */
    const char *data; /* As stored, so perhaps compressed. */
    size_t size;
    size_t unpacked_size;
    const char *entry; /* The fatbin entry's header, or NULL for bare code. */
    /* The code was compressed together with others, by nvcc --concat. `entry`, `data` and `size`
     * are then those of the whole group. */
    bool is_in_group;
    size_t offset; /* Where the code starts in what `data` unpacks to. */
};

/* Follows a wrapper to its fatbin, and finds the size of an image in memory. The size is 0 if the
 * image is not code. */
struct image image_unwrap(struct image image);

/* For the wrapper of an -rdc build, the fatbins of its objects, ended by NULL; else NULL. The
 * driver links those objects when the wrapper's own fatbin, which was linked at build time, does
 * not fit the GPU. */
const void *const *image_link_inputs(struct image wrapper);

/* NULL, or why not every entry of an unwrapped image can be read. The driver might prefer such an
 * entry to the one that image_pick() finds. */
const char *image_check(struct image image);

/* The code that the driver would pick for a GPU; with `force_ptx`, as under CUDA_FORCE_PTX_JIT.
 * Takes an unwrapped image. False if it holds nothing that this GPU can run. */
bool image_pick(struct image image, unsigned sm, bool force_ptx, struct code *code);

/* Whether the code refers to the function `name`, unpacking no more than is needed to tell. Code
 * that cannot be read (LTO IR, or damaged data) might, so it gives true. */
bool code_may_import(const struct code *code, const char *name);

static inline bool code_may_print(const struct code *code)
{
    return code_may_import(code, "vprintf");
}

/* Appends the code, decompressed, and a NUL after PTX. Returns NULL, or why it cannot
 * be unpacked. */
const char *code_unpack(const struct code *code, struct buffer *out);

/* Appends the image's targets, as "sm_80 sm_90a compute_90", and the version of the toolkit that
 * built it, as "12.1", if the image says. */
void image_describe(struct image image, struct buffer *targets, struct buffer *toolkit);

/* Fills an empty buffer with a fatbin of one cubin: uncompressed, or as the member of a group. */
void fatbin_wrap_cubin(struct buffer *fatbin, struct span cubin, bool is_in_group);

/* Fills an empty buffer with a copy of an unwrapped fatbin that leaves out its cubins, so that the
 * driver has to compile its PTX. */
void fatbin_drop_cubins(struct buffer *fatbin, struct image image);

#endif

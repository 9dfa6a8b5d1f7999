/* Any bytes must come back from their deflated form, and so must many copies of them. */
#include <assert.h>
#include <libdeflate.h>
#include <stdlib.h>

#include "fuzz.h"
#include "log/write/deflate.h"

void make_seeds(void)
{
    struct buffer text = {0};
    for (int thread = 0; thread < 120; thread++)
        buffer_printf(&text, "0.000001 k#1 b(0,0,0) t(%d,0,0) | x %f\n", thread, thread / 7.0);
    add_seed(text.data, text.size);
    buffer_free(&text);
    add_sample_seeds("tests/samples/*.log.gz", 8192);
}

static void round_trip(struct span text)
{
    static struct deflater deflater;
    struct buffer out = {0};
    deflate_text(&deflater, text, &out);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    char *back = malloc(text.size + 1);
    size_t used;
    assert(libdeflate_deflate_decompress_ex(inflater, out.data, out.size, back, text.size, &used,
                                            NULL) == LIBDEFLATE_SUCCESS);
    assert(used == out.size && memcmp(text.data, back, text.size) == 0);
    free(back);
    libdeflate_free_decompressor(inflater);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    round_trip(text);
    struct buffer copies = {0};
    for (size_t cut = 0; cut < size; cut += 1 + size / 16)
        span_append(&copies, span_from(text, cut));
    if (copies.data)
        round_trip((struct span){copies.data, copies.size});
    buffer_free(&copies);
    return 0;
}

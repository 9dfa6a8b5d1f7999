/* zlib is the reference: it must give back every byte that was deflated. */
#include <stdlib.h>
#include <zlib.h>

#include "log/write/deflate.h"
#include "log/write/huffman.h"
#include "unit.h"

static struct deflater deflater;

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 33;
}

/* The text is copied to a block of its own size, so that a sanitizer sees a read past either end.
 * Returns the size of the stream. */
static size_t assert_round_trip(const char *text, size_t size)
{
    char *exact = memcpy(malloc(size + !size), text, size);
    char *back = malloc(size + 1);
    struct buffer out = {0};
    deflate_text(&deflater, (struct span){exact, size}, &out);
    z_stream stream = {.next_in = (Bytef *)out.data,
                       .avail_in = out.size,
                       .next_out = (Bytef *)back,
                       .avail_out = size + 1};
    ck_assert_int_eq(inflateInit2(&stream, -MAX_WBITS), Z_OK);
    ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
    ck_assert_uint_eq(stream.avail_in, 0);
    ck_assert_uint_eq(stream.total_out, size);
    ck_assert(memcmp(back, text, size) == 0);
    inflateEnd(&stream);
    buffer_free(&out);
    free(exact);
    free(back);
    return stream.total_in;
}

static void add_random(struct buffer *text, size_t size, unsigned alphabet)
{
    while (size--)
        buffer_append(text, &(char){(char)(next_random() % alphabet)}, 1);
}

static void add_copy(struct buffer *text, size_t size, size_t distance)
{
    while (size--)
        buffer_append(text, &(char){text->data[text->size - distance]}, 1);
}

/* Whole warps, from blocks in no order. */
static void add_lines(struct buffer *text, unsigned warps)
{
    for (unsigned warp = 0; warp < warps; warp++) {
        unsigned block = next_random() % 4096, first = 32 * (next_random() % 8);
        for (unsigned thread = first; thread < first + 32; thread++)
            buffer_printf(text, "0.%06u k#1 b(%u,0,0) t(%u,0,0) | index %u value %f\n", warp / 9,
                          block, thread, 256 * block + thread, (256 * block + thread) * 0.37);
    }
}

START_TEST(every_short_size)
{
    static const unsigned alphabets[] = {1, 2, 256};
    struct buffer text = {0};
    if (_i < 3)
        add_random(&text, 1200, alphabets[_i]);
    else
        add_lines(&text, 1);
    for (size_t size = 0; size <= 1200; size++)
        assert_round_trip(text.data, size);
    buffer_free(&text);
}

START_TEST(every_length_and_distances_past_the_limit)
{
    struct buffer text = {0};
    for (size_t distance = 1; distance < 2 * REPEAT_FARTHEST; distance += 1 + distance / 3) {
        add_random(&text, distance, 256);
        for (size_t length = 1; length < 600; length++) {
            add_copy(&text, length, distance);
            add_random(&text, 1 + length % 14, 256);
        }
    }
    ck_assert_uint_lt(assert_round_trip(text.data, text.size), text.size / 2);
    buffer_free(&text);
}

START_TEST(the_farthest_distance_is_used_and_no_farther)
{
    enum { PIECE = 2000 };
    struct buffer text = {0};
    size_t distance = REPEAT_FARTHEST + _i;
    add_random(&text, PIECE, 256);
    add_random(&text, distance - PIECE, 1);
    add_copy(&text, PIECE, distance);
    size_t size = assert_round_trip(text.data, text.size);
    ck_assert_int_eq(size > 2 * PIECE, distance > REPEAT_FARTHEST);
    buffer_free(&text);
}

/* A copy whose distance is one more or less than the last is found without a search, also where
 * that would pass the text's start or deflate's limit. */
START_TEST(a_distance_that_drifts_stays_within_its_limits)
{
    static const size_t firsts[] = {1, 2, 9, 127, 128, REPEAT_FARTHEST - 1, REPEAT_FARTHEST};
    for (size_t i = 0; i < COUNT(firsts); i++) {
        struct buffer text = {0};
        add_random(&text, firsts[i] < 9 ? firsts[i] : 9, 256);
        add_random(&text, firsts[i] - text.size, 1);
        add_copy(&text, 9, firsts[i]);
        for (size_t distance = firsts[i]; text.size < firsts[i] + 5000;) {
            add_random(&text, next_random() % 12, 256);
            distance = _i ? distance + 1 : distance - (distance > 1);
            add_copy(&text, 4 + next_random() % 70, distance);
        }
        assert_round_trip(text.data, text.size);
        buffer_free(&text);
    }
}

START_TEST(noise_hardly_grows_across_many_blocks)
{
    struct buffer text = {0};
    add_random(&text, 10 * MOST_TOKENS, 256);
    ck_assert_uint_lt(assert_round_trip(text.data, text.size), text.size + text.size / 50);
    buffer_free(&text);
}

START_TEST(bytes_that_the_sample_missed_have_a_code)
{
    struct buffer text = {0};
    add_lines(&text, 300);
    for (unsigned byte = 0; byte < 256; byte++)
        text.data[next_random() % text.size] = (char)byte;
    assert_round_trip(text.data, text.size);
    buffer_free(&text);
}

START_TEST(lines_shrink_more_than_by_the_fastest_zlib)
{
    struct buffer text = {0};
    add_lines(&text, 1000);
    uLongf size = compressBound(text.size);
    Bytef *packed = malloc(size);
    ck_assert_int_eq(compress2(packed, &size, (Bytef *)text.data, text.size, Z_BEST_SPEED), Z_OK);
    ck_assert_uint_lt(assert_round_trip(text.data, text.size), size);
    free(packed);
    buffer_free(&text);
}

/* Counts that double make the deepest tree. */
START_TEST(codes_are_complete_and_within_their_limit)
{
    uint32_t counts[HUFFMAN_MOST_SYMBOLS] = {0};
    for (unsigned symbol = 0; symbol < (unsigned)_i; symbol++)
        counts[7 * symbol] = 1U << symbol;
    struct huffman_code codes[HUFFMAN_MOST_SYMBOLS];
    huffman_choose_lengths(counts, HUFFMAN_MOST_SYMBOLS, codes);
    unsigned covered = 0;
    for (size_t symbol = 0; symbol < HUFFMAN_MOST_SYMBOLS; symbol++) {
        ck_assert(codes[symbol].length >= 1 && codes[symbol].length <= HUFFMAN_LONGEST);
        covered += 1U << (HUFFMAN_LONGEST - codes[symbol].length);
    }
    ck_assert_uint_eq(covered, 1U << HUFFMAN_LONGEST);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_short_size, 0, 4);
    tcase_add_test(tests, every_length_and_distances_past_the_limit);
    tcase_add_loop_test(tests, the_farthest_distance_is_used_and_no_farther, 0, 2);
    tcase_add_loop_test(tests, a_distance_that_drifts_stays_within_its_limits, 0, 2);
    tcase_add_test(tests, noise_hardly_grows_across_many_blocks);
    tcase_add_test(tests, bytes_that_the_sample_missed_have_a_code);
    tcase_add_test(tests, lines_shrink_more_than_by_the_fastest_zlib);
    tcase_add_loop_test(tests, codes_are_complete_and_within_their_limit, 0, 28);
}

#include "repeats.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* So many bytes are compared at a stroke, in strips. A repeat has at least LEAST_EQUAL of them. */
enum { STRIP = 16, WINDOW = 4 * STRIP, LEAST_EQUAL = 4 };

/* A number can change this many bytes. Past that, the text is no longer like that at the distance
 * in use, and another distance is looked for. */
enum { MOST_NEW = 12, USUAL_NEW = 4 };

/* A step reads this far ahead, except to lengthen a repeat, and makes at most so many tokens. */
enum { REACH = MOST_NEW + WINDOW, STEP_TOKENS = MOST_NEW + 2 };

/* Local to a call, so that it stays in registers. */
struct search {
    const unsigned char *text;
    const unsigned char *at;
    const unsigned char *end;
    uint32_t *places;
    uint32_t *to;
    size_t distance; /* Of the last repeat, which is mostly the length of a line; 0 if none. */
    uint32_t distance_token;
};

static inline uint64_t word_at(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A bit for each byte that equals the one `distance` earlier, the first lowest. */
static inline uint64_t equal_in_strip(const unsigned char *at, size_t distance)
{
#ifdef __SSE2__
    __m128i here = _mm_loadu_si128((const void *)at);
    __m128i there = _mm_loadu_si128((const void *)(at - distance));
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(here, there));
#else
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f, gather_top_bits = 0x0002040810204081;
    uint64_t equal = 0;
    for (size_t half = 0; half < STRIP; half += sizeof equal) {
        uint64_t changes = le64toh(word_at(at + half) ^ word_at(at + half - distance));
        uint64_t top_bits = ~(((changes & low_bits) + low_bits) | changes | low_bits);
        equal |= top_bits * gather_top_bits >> 56 << half;
    }
    return equal;
#endif
}

static inline uint64_t equal_in_window(const unsigned char *at, size_t distance)
{
    uint64_t equal = 0;
#pragma GCC unroll 4
    for (size_t strip = 0; strip < WINDOW; strip += STRIP)
        equal |= equal_in_strip(at + strip, distance) << strip;
    return equal;
}

/* At most 63. */
static inline size_t first_run(uint64_t equal)
{
    return (size_t)__builtin_ctzll(~equal | UINT64_C(1) << (WINDOW - 1));
}

static inline size_t start_of_repeat(uint64_t equal)
{
    _Static_assert(LEAST_EQUAL == 4, "two doublings find runs of four");
    equal &= equal >> 1;
    equal &= equal >> 2;
    return (size_t)__builtin_ctzll(equal | UINT64_C(1) << MOST_NEW);
}

/* Notes that the word at `at` was seen there. Returns how far back a word of its hash was before.
 */
static inline size_t swap_place(const struct search *search, const unsigned char *at)
{
    uint32_t *place =
        &search->places[word_at(at) * 0x9e3779b97f4a7c15U >> (64 - REPEAT_PLACE_BITS)];
    uint32_t before = *place;
    *place = (uint32_t)(at - search->text);
    return *place - before;
}

static inline void set_distance(struct search *search, size_t distance)
{
    struct split split = split_number((uint32_t)distance - 1, 1);
    search->distance = distance;
    search->distance_token = (TOKEN_DISTANCE + split.symbol) | split.rest << TOKEN_KIND_BITS;
}

/* Returns how many bytes come before a repeat at the distance that it sets, or MOST_NEW. */
static inline size_t find_distance(struct search *search)
{
    for (const unsigned char *at = search->at; at < search->at + MOST_NEW; at++) {
        size_t distance = swap_place(search, at);
        if (distance - 1 >= REPEAT_FARTHEST || word_at(at) != word_at(at - distance))
            continue;
        while (at > search->at && at - distance > search->text && at[-1] == *(at - distance - 1))
            at--;
        set_distance(search, distance);
        return (size_t)(at - search->at);
    }
    return MOST_NEW;
}

/* Writing a few too many costs less than a branch that is hard to predict. */
static inline void take_new_bytes(struct search *search, size_t count)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < USUAL_NEW; i++)
        search->to[i] = TOKEN_BYTE + search->at[i];
    for (size_t i = USUAL_NEW; i < count; i++)
        search->to[i] = TOKEN_BYTE + search->at[i];
    search->to += count;
    search->at += count;
}

static inline size_t lengthened(const struct search *search, size_t length)
{
    size_t left = (size_t)(search->end - search->at);
    size_t most = left < REPEAT_LONGEST ? left : REPEAT_LONGEST;
    for (size_t more = STRIP; more == STRIP && length + STRIP <= most; length += more)
        more = first_run(equal_in_strip(search->at + length, search->distance));
    return length;
}

/* A far distance keeps giving repeats too, but short and dear ones. This leads back to the line
 * above. */
static inline void take_repeat(struct search *search, size_t length)
{
    size_t nearest = swap_place(search, search->at);
    if (nearest - 1 < search->distance - 1) {
        size_t other_length = first_run(equal_in_window(search->at, nearest));
        if (other_length >= length) {
            length = other_length;
            set_distance(search, nearest);
        }
    }
    *search->to++ = (uint32_t)(TOKEN_LENGTH + length);
    *search->to++ = search->distance_token;
    search->at += length;
}

static inline void step(struct search *search)
{
    uint64_t equal = search->distance ? equal_in_window(search->at, search->distance) : 0;
    size_t new_bytes = start_of_repeat(equal);
    if (new_bytes == MOST_NEW && (new_bytes = find_distance(search)) < MOST_NEW)
        equal = equal_in_window(search->at + new_bytes, search->distance) << new_bytes;
    take_new_bytes(search, new_bytes);
    if (new_bytes == MOST_NEW)
        return;
    size_t length = first_run(equal >> new_bytes);
    bool may_go_on = new_bytes + length >= WINDOW - 1;
    take_repeat(search, may_go_on ? lengthened(search, length) : length);
}

size_t repeats_find(struct repeat_finder *finder, uint32_t tokens[MOST_TOKENS])
{
    struct search search = {finder->text, finder->text + finder->at, finder->text + finder->size,
                            finder->places, .to = tokens};
    const uint32_t *nearly_full = tokens + MOST_TOKENS - STEP_TOKENS - REACH;
    while (search.end - search.at >= REACH && search.to < nearly_full)
        step(&search);
    while (search.end - search.at < REACH && search.at < search.end)
        *search.to++ = TOKEN_BYTE + *search.at++;
    finder->at = (size_t)(search.at - finder->text);
    return (size_t)(search.to - tokens);
}

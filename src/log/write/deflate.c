/* The first half turns text into tokens (new bytes and repeats), and the second codes them
 * as bits. */
#include "deflate.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/table.h"
#include "huffman.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* A new byte is one token. A repeat is its length, and then its distance: one token up to
 * NEAR_LIMIT, and beyond that a token for its symbol and up to two for its extra bits. So a token's
 * kind alone decides its bits. TOKEN_BITS is followed by a 1 and then the bits. */
enum { NEAR_LIMIT = 128, MOST_BITS_IN_TOKEN = 7 };
enum {
    TOKEN_BYTE = 0,
    TOKEN_LENGTH = 256 - REPEAT_SHORTEST,
    TOKEN_NEAR = 512 - 1,
    TOKEN_FAR = TOKEN_NEAR + NEAR_LIMIT + 1,
    TOKEN_BITS = TOKEN_FAR + DISTANCE_SYMBOLS,
    TOKEN_KINDS = TOKEN_BITS + (2 << MOST_BITS_IN_TOKEN),
};

/* Deflate writes a length or a distance as a symbol for its leading bits, and the rest as is. */
struct number_split {
    uint32_t symbol;
    uint32_t rest;
    uint32_t rest_bits;
};

static inline struct number_split split_number(uint32_t value, uint32_t leading_bits)
{
    uint32_t rest_bits = 31 - leading_bits - (uint32_t)__builtin_clz(value | 1U << leading_bits);
    return (struct number_split){(rest_bits << leading_bits) + (value >> rest_bits),
                                 value & ((1U << rest_bits) - 1), rest_bits};
}

static inline struct number_split split_distance(size_t distance)
{
    return split_number((uint32_t)distance - 1, 1);
}

/* WINDOW bytes are compared at once, STRIP at a time. A repeat has at least LEAST_EQUAL bytes. */
enum { STRIP = 16, WINDOW = 4 * STRIP, LEAST_EQUAL = 4 };

/* A number that differs from the line above changes up to MOST_NEW bytes. After more new bytes than
 * that, the current distance is given up, and another is looked for. */
enum { MOST_NEW = 12 };

/* step() reads REACH bytes ahead, except to lengthen a repeat, and writes no more tokens than
 * that. */
enum { REACH = MOST_NEW + WINDOW + STRIP };

/* A copy of the repeat_finder's state that is local to repeats_find(), so that it stays in
 * registers. */
struct repeat_search {
    const unsigned char *text;
    const unsigned char *at;
    const unsigned char *end;
    uint32_t *places;
    uint16_t *to;
    size_t distance; /* Of the last repeat, which is mostly the length of a line; 0 if none. */
    uint64_t distance_tokens; /* As they lie in memory, after room for the length. */
    size_t repeat_tokens;     /* How many that makes. */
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

/* The number of equal bytes at the start of a window, up to 63. */
static inline size_t first_run(uint64_t equal)
{
    return (size_t)__builtin_ctzll(~equal | UINT64_C(1) << (WINDOW - 1));
}

/* A bit for each byte at which a repeat could start. */
static inline uint64_t repeat_starts(uint64_t equal)
{
    _Static_assert(LEAST_EQUAL == 4, "two doublings find runs of four");
    equal &= equal >> 1;
    return equal & equal >> 2;
}

static inline size_t start_of_repeat(uint64_t equal)
{
    return (size_t)__builtin_ctzll(repeat_starts(equal) | UINT64_C(1) << MOST_NEW);
}

/* Files the 8 bytes at `at` under their hash. Returns the distance back to the last with
 * that hash. */
static inline size_t swap_place(const struct repeat_search *search, const unsigned char *at)
{
    uint32_t *place = &search->places[table_index(word_at(at), REPEAT_PLACE_BITS)];
    uint32_t before = *place;
    *place = (uint32_t)(at - search->text);
    return *place - before;
}

static inline uint64_t bits_token(uint32_t bits, uint32_t count)
{
    return TOKEN_BITS + (1U << count | (bits & ((1U << count) - 1)));
}

static inline void set_distance(struct repeat_search *search, size_t distance)
{
    _Static_assert(BYTE_ORDER == LITTLE_ENDIAN, "the first token is lowest in `distance_tokens`");
    search->distance = distance;
    search->distance_tokens = (TOKEN_NEAR + distance) << 16;
    search->repeat_tokens = 2;
    if (distance <= NEAR_LIMIT)
        return;
    struct number_split split = split_distance(distance);
    uint32_t low = split.rest_bits < MOST_BITS_IN_TOKEN ? split.rest_bits : MOST_BITS_IN_TOKEN;
    search->distance_tokens = (uint64_t)(TOKEN_FAR + split.symbol) << 16 |
                              bits_token(split.rest, low) << 32 |
                              bits_token(split.rest >> low, split.rest_bits - low) << 48;
    search->repeat_tokens = low < split.rest_bits ? 4 : 3;
}

/* As find_distance(), for the commonest cause: a sign or a digit has made a line one byte longer or
 * shorter than the one above. */
static inline size_t nudge_distance(struct repeat_search *search)
{
    size_t distance = search->distance;
    if (distance < 2 || distance == REPEAT_FARTHEST || search->at - distance == search->text)
        return MOST_NEW;
    size_t shorter = start_of_repeat(equal_in_strip(search->at, distance - 1));
    size_t longer = start_of_repeat(equal_in_strip(search->at, distance + 1));
    size_t new_bytes = shorter < longer ? shorter : longer;
    if (new_bytes < MOST_NEW)
        set_distance(search, shorter < longer ? distance - 1 : distance + 1);
    return new_bytes;
}

/* Looks for a repeat within the next MOST_NEW bytes, and sets the distance to it. Returns how many
 * new bytes come before the repeat, or MOST_NEW if there is none. */
static inline size_t find_distance(struct repeat_search *search)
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

/* Always writes STRIP tokens, even if fewer are needed: that costs less than a mispredicted
 * branch. */
static inline void take_new_bytes(struct repeat_search *search, size_t count)
{
    unsigned char bytes[STRIP];
    memcpy(bytes, search->at, STRIP);
    for (size_t i = 0; i < STRIP; i++)
        search->to[i] = TOKEN_BYTE + bytes[i];
    search->to += count;
    search->at += count;
}

static inline size_t lengthened(const struct repeat_search *search, size_t length)
{
    size_t left = (size_t)(search->end - search->at);
    size_t most = left < REPEAT_LONGEST ? left : REPEAT_LONGEST;
    for (size_t more = STRIP; more == STRIP && length + STRIP <= most; length += more)
        more = first_run(equal_in_strip(search->at + length, search->distance));
    return length;
}

static inline void take_repeat(struct repeat_search *search, size_t length)
{
    uint64_t tokens = (TOKEN_LENGTH + length) | search->distance_tokens;
    memcpy(search->to, &tokens, sizeof tokens);
    search->to += search->repeat_tokens;
    search->at += length;
}

/* Emits the first repeat of the window `equal`, at a nearer distance if one matches as much.
 * Otherwise the search would stay at a far distance, whose repeats are short and take more bits,
 * and never return to the line above. */
static inline void take_first_repeat(struct repeat_search *search, uint64_t equal)
{
    size_t new_bytes = start_of_repeat(equal);
    take_new_bytes(search, new_bytes);
    size_t length = first_run(equal >> new_bytes);
    if (new_bytes + length >= WINDOW - 1)
        length = lengthened(search, length);
    size_t nearest = swap_place(search, search->at);
    if (nearest - 1 < search->distance - 1) {
        size_t other_length = first_run(equal_in_window(search->at, nearest));
        if (other_length >= length) {
            length = other_length;
            set_distance(search, nearest);
        }
    }
    take_repeat(search, length);
}

/* Emits the repeats of a window, up to the first that has MOST_NEW new bytes before it. `starts`
 * has a bit for the first byte of each repeat, and `ends` for the byte behind it. */
static inline void take_repeats(struct repeat_search *search, uint64_t starts, uint64_t ends)
{
    const unsigned char *window = search->at;
    for (; ends; starts &= starts - 1, ends &= ends - 1) {
        const unsigned char *start = window + __builtin_ctzll(starts);
        if (start - search->at >= MOST_NEW)
            return;
        take_new_bytes(search, (size_t)(start - search->at));
        swap_place(search, start);
        take_repeat(search, (size_t)(window + __builtin_ctzll(ends) - start));
    }
}

static inline void step(struct repeat_search *search)
{
    uint64_t equal = search->distance ? equal_in_window(search->at, search->distance) : 0;
    if (start_of_repeat(equal) == MOST_NEW) {
        size_t new_bytes = nudge_distance(search);
        if (new_bytes == MOST_NEW)
            new_bytes = find_distance(search);
        take_new_bytes(search, new_bytes);
        if (new_bytes == MOST_NEW)
            return;
        equal = equal_in_window(search->at, search->distance);
    }
    uint64_t starts = repeat_starts(equal);
    uint64_t ends = starts << LEAST_EQUAL & ~equal;
    if (ends && search->distance <= NEAR_LIMIT)
        take_repeats(search, starts & ~(starts << 1), ends);
    else
        take_first_repeat(search, equal);
}

/* Turns text from `finder->at` on into the tokens of one block, and returns their number. It is
 * kept out of line so that its loop has all the registers. */
__attribute__((noinline)) static size_t repeats_find(struct repeat_finder *finder,
                                                     uint16_t tokens[MOST_TOKENS])
{
    struct repeat_search search = {finder->text, finder->text + finder->at,
                                   finder->text + finder->size, finder->places, .to = tokens};
    const uint16_t *nearly_full = tokens + MOST_TOKENS - (size_t)2 * REACH;
    while (search.end - search.at >= REACH && search.to < nearly_full)
        step(&search);
    while (search.end - search.at < REACH && search.at < search.end)
        *search.to++ = TOKEN_BYTE + *search.at++;
    finder->at = (size_t)(search.at - finder->text);
    return (size_t)(search.to - tokens);
}

enum { END_OF_BLOCK = 256, FIRST_LENGTH = 257, LITERALS_AND_LENGTHS = 286 };
enum { BLOCK_FIXED = 1, BLOCK_DYNAMIC = 2 };

/* The table of a dynamic block takes 168 bytes, so up to MOST_FIXED_TOKENS tokens get the fixed
 * codes. FRAME_ROOM covers a block's header, table and end. */
enum { MOST_FIXED_TOKENS = 400, FRAME_ROOM = 256, MOST_TOKEN_BYTES = 3 };

/* From LEAST_SAMPLED tokens on, only a sample is counted, which gives nearly the same codes. The
 * sample is SAMPLE_RUN tokens in every SAMPLE_STEP, since single tokens at a fixed step could be
 * the same field of each line. A token that was seen counts SEEN_WEIGHT times as much as one that
 * was not. */
enum { SAMPLE_RUN = 128, SAMPLE_STEP = 1024, LEAST_SAMPLED = 8192, SEEN_WEIGHT = 16 };

struct block_codes {
    struct huffman_code literals[HUFFMAN_MOST_SYMBOLS];
    struct huffman_code distances[DISTANCE_SYMBOLS];
};

/* How a kind of token is written. */
struct token_code {
    uint32_t bits;
    uint32_t length;
};

/* Up to 56 bits may be put between two flushes, each of which writes a whole word. */
struct bit_writer {
    char *to;
    uint64_t pending;
    unsigned count;
};

static inline void put(struct bit_writer *bits, uint64_t value, unsigned count)
{
    bits->pending |= value << bits->count;
    bits->count += count;
}

static inline void flush(struct bit_writer *bits)
{
    uint64_t word = htole64(bits->pending);
    memcpy(bits->to, &word, sizeof word);
    bits->to += bits->count / 8;
    bits->pending >>= bits->count & ~7U;
    bits->count %= 8;
}

static void put_code(struct bit_writer *bits, struct huffman_code code)
{
    put(bits, code.bits, code.length);
    flush(bits);
}

static struct number_split split_length(uint32_t length)
{
    return split_number(length - REPEAT_SHORTEST, 2);
}

static void choose_dynamic_lengths(const uint16_t *tokens, size_t count, struct block_codes *codes)
{
    uint32_t kinds[TOKEN_KINDS] = {0};
    for (size_t run = 0; run < count; run += count < LEAST_SAMPLED ? SAMPLE_RUN : SAMPLE_STEP)
        for (size_t at = run; at < run + SAMPLE_RUN && at < count; at++)
            kinds[tokens[at]] += SEEN_WEIGHT;
    uint32_t literals[LITERALS_AND_LENGTHS] = {0};
    memcpy(literals, kinds, END_OF_BLOCK * sizeof *kinds);
    for (uint32_t length = REPEAT_SHORTEST; length <= REPEAT_LONGEST; length++)
        literals[FIRST_LENGTH + split_length(length).symbol] += kinds[TOKEN_LENGTH + length];
    for (uint32_t distance = 1; distance <= NEAR_LIMIT; distance++)
        kinds[TOKEN_FAR + split_distance(distance).symbol] += kinds[TOKEN_NEAR + distance];
    huffman_choose_lengths(literals, LITERALS_AND_LENGTHS, codes->literals);
    huffman_choose_lengths(kinds + TOKEN_FAR, DISTANCE_SYMBOLS, codes->distances);
}

static void set_fixed_lengths(struct block_codes *codes)
{
    for (size_t at = 0; at < HUFFMAN_MOST_SYMBOLS; at++)
        codes->literals[at].length = at < 144 || at >= 280 ? 8 : at < 256 ? 9 : 7;
    for (size_t at = 0; at < DISTANCE_SYMBOLS; at++)
        codes->distances[at].length = 5;
}

/* Writes a dynamic block's code lengths. Deflate codes those with a Huffman code too, and we use
 * the simplest: 4 bits for each length, and no run-length symbols. */
static void put_table(struct bit_writer *bits, const struct block_codes *codes)
{
    enum { RUN_SYMBOLS = 3, PLAIN_SYMBOLS = 16, PLAIN_BITS = 4 };
    struct huffman_code plain[PLAIN_SYMBOLS];
    put(bits, LITERALS_AND_LENGTHS - FIRST_LENGTH, 5);
    put(bits, DISTANCE_SYMBOLS - 1, 5);
    put(bits, RUN_SYMBOLS + PLAIN_SYMBOLS - 4, 4);
    put(bits, 0, 3 * RUN_SYMBOLS);
    for (size_t at = 0; at < PLAIN_SYMBOLS; at++) {
        plain[at].length = PLAIN_BITS;
        put(bits, PLAIN_BITS, 3);
        flush(bits);
    }
    huffman_assign_bits(plain, PLAIN_SYMBOLS);
    for (size_t at = 0; at < LITERALS_AND_LENGTHS; at++)
        put_code(bits, plain[codes->literals[at].length]);
    for (size_t at = 0; at < DISTANCE_SYMBOLS; at++)
        put_code(bits, plain[codes->distances[at].length]);
}

static struct token_code token_code_of(struct huffman_code code, uint32_t rest, uint32_t rest_bits)
{
    return (struct token_code){code.bits | rest << code.length, code.length + rest_bits};
}

static void encode_kinds(const struct block_codes *codes,
                         struct token_code token_codes[TOKEN_KINDS])
{
    for (size_t byte = 0; byte < END_OF_BLOCK; byte++)
        token_codes[TOKEN_BYTE + byte] = token_code_of(codes->literals[byte], 0, 0);
    for (uint32_t length = REPEAT_SHORTEST; length <= REPEAT_LONGEST; length++) {
        struct number_split split = split_length(length);
        token_codes[TOKEN_LENGTH + length] = token_code_of(
            codes->literals[FIRST_LENGTH + split.symbol], split.rest, split.rest_bits);
    }
    for (uint32_t distance = 1; distance <= NEAR_LIMIT; distance++) {
        struct number_split split = split_distance(distance);
        token_codes[TOKEN_NEAR + distance] =
            token_code_of(codes->distances[split.symbol], split.rest, split.rest_bits);
    }
    for (uint32_t symbol = 0; symbol < DISTANCE_SYMBOLS; symbol++)
        token_codes[TOKEN_FAR + symbol] = token_code_of(codes->distances[symbol], 0, 0);
    for (uint32_t count = 0; count <= MOST_BITS_IN_TOKEN; count++)
        for (uint32_t bits = 0; bits < 1U << count; bits++)
            token_codes[bits_token(bits, count)] = (struct token_code){bits, count};
}

/* The bit_writer is passed and returned by value, which keeps it in registers. */
static struct bit_writer put_tokens(struct bit_writer bits, const uint16_t *tokens, size_t count,
                                    const struct block_codes *codes)
{
    struct token_code token_codes[TOKEN_KINDS];
    encode_kinds(codes, token_codes);
    const uint16_t *at = tokens;
    for (const uint16_t *end = tokens + count / 3 * 3; at < end; at += 3) {
#pragma GCC unroll 3
        for (size_t i = 0; i < 3; i++)
            put(&bits, token_codes[at[i]].bits, token_codes[at[i]].length);
        flush(&bits);
    }
    for (; at < tokens + count; at++)
        put(&bits, token_codes[*at].bits, token_codes[*at].length);
    return bits;
}

static void put_block(struct bit_writer *bits, const uint16_t *tokens, size_t count, bool is_last)
{
    struct block_codes codes = {0};
    bool is_fixed = count <= MOST_FIXED_TOKENS;
    if (is_fixed)
        set_fixed_lengths(&codes);
    else
        choose_dynamic_lengths(tokens, count, &codes);
    huffman_assign_bits(codes.literals, HUFFMAN_MOST_SYMBOLS);
    huffman_assign_bits(codes.distances, DISTANCE_SYMBOLS);
    put(bits, is_last, 1);
    put(bits, is_fixed ? BLOCK_FIXED : BLOCK_DYNAMIC, 2);
    flush(bits);
    if (!is_fixed)
        put_table(bits, &codes);
    *bits = put_tokens(*bits, tokens, count, &codes);
    put_code(bits, codes.literals[END_OF_BLOCK]);
}

void deflate_text(struct deflater *deflater, struct span text, struct buffer *out)
{
    struct repeat_finder *finder = &deflater->finder;
    *finder = (struct repeat_finder){.text = (const unsigned char *)text.data, .size = text.size};
    struct bit_writer bits = {0};
    do {
        size_t count = repeats_find(finder, deflater->tokens);
        if (!(bits.to = buffer_reserve(out, count * MOST_TOKEN_BYTES + FRAME_ROOM)))
            return;
        put_block(&bits, deflater->tokens, count, finder->at == text.size);
        out->size = (size_t)(bits.to - out->data);
    } while (finder->at < text.size);
    out->size += bits.count > 0; /* The last flush() has already stored this partial byte. */
}

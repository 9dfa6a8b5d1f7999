#include "deflate.h"

#include <endian.h>

#include "huffman.h"

enum { END_OF_BLOCK = 256, FIRST_LENGTH = 257, LITERALS_AND_LENGTHS = 286 };
enum { BLOCK_FIXED = 1, BLOCK_DYNAMIC = 2 };

/* The table of a dynamic block takes 168 bytes, which few tokens do not win back. */
enum { MOST_FIXED_TOKENS = 400, FRAME_ROOM = 256 };

/* Counting a part of the tokens gives nearly the same codes. They are taken in runs, since single
 * ones at a fixed step could be the same token of each line. One that was seen outweighs many that
 * were not. */
enum { SAMPLE_RUN = 128, SAMPLE_STEP = 1024, LEAST_SAMPLED = 8192, SEEN_WEIGHT = 16 };

struct codes {
    struct huffman_code literals[HUFFMAN_MOST_SYMBOLS];
    struct huffman_code distances[DISTANCE_SYMBOLS];
};

/* How a kind of token is written: `bits`, and the token's own remaining bits from `rest_at`. */
struct spelling {
    uint32_t bits;
    uint16_t rest_at;
    uint16_t length;
};

/* Up to 56 bits may be put between two flushes, each of which writes a whole word. */
struct bits {
    char *to;
    uint64_t pending;
    unsigned count;
};

static inline void put(struct bits *bits, uint64_t value, unsigned count)
{
    bits->pending |= value << bits->count;
    bits->count += count;
}

static inline void flush(struct bits *bits)
{
    uint64_t word = htole64(bits->pending);
    memcpy(bits->to, &word, sizeof word);
    bits->to += bits->count / 8;
    bits->pending >>= bits->count & ~7U;
    bits->count %= 8;
}

static void put_code(struct bits *bits, struct huffman_code code)
{
    put(bits, code.bits, code.length);
    flush(bits);
}

static struct split split_length(uint32_t length)
{
    return split_number(length - REPEAT_SHORTEST, 2);
}

static void choose_dynamic_lengths(const uint32_t *tokens, size_t count, struct codes *codes)
{
    uint32_t kinds[TOKEN_KINDS] = {0};
    for (size_t run = 0; run < count; run += count < LEAST_SAMPLED ? SAMPLE_RUN : SAMPLE_STEP)
        for (size_t at = run; at < run + SAMPLE_RUN && at < count; at++)
            kinds[(uint16_t)tokens[at]] += SEEN_WEIGHT;
    uint32_t literals[LITERALS_AND_LENGTHS] = {0};
    memcpy(literals, kinds, END_OF_BLOCK * sizeof *kinds);
    for (uint32_t length = REPEAT_SHORTEST; length <= REPEAT_LONGEST; length++)
        literals[FIRST_LENGTH + split_length(length).symbol] += kinds[TOKEN_LENGTH + length];
    huffman_choose_lengths(literals, LITERALS_AND_LENGTHS, codes->literals);
    huffman_choose_lengths(kinds + TOKEN_DISTANCE, DISTANCE_SYMBOLS, codes->distances);
}

static void set_fixed_lengths(struct codes *codes)
{
    for (size_t at = 0; at < HUFFMAN_MOST_SYMBOLS; at++)
        codes->literals[at].length = at < 144 || at >= 280 ? 8 : at < 256 ? 9 : 7;
    for (size_t at = 0; at < DISTANCE_SYMBOLS; at++)
        codes->distances[at].length = 5;
}

/* The lengths have a code of their own. Ours is the plainest: 4 bits each, and no runs. */
static void put_table(struct bits *bits, const struct codes *codes)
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

static struct spelling spelling_of(struct huffman_code code, uint32_t rest, uint32_t rest_bits)
{
    return (struct spelling){code.bits | rest << code.length, code.length,
                             (uint16_t)(code.length + rest_bits)};
}

static void spell_kinds(const struct codes *codes, struct spelling spellings[TOKEN_KINDS])
{
    for (size_t byte = 0; byte < END_OF_BLOCK; byte++)
        spellings[TOKEN_BYTE + byte] = spelling_of(codes->literals[byte], 0, 0);
    for (uint32_t length = REPEAT_SHORTEST; length <= REPEAT_LONGEST; length++) {
        struct split split = split_length(length);
        spellings[TOKEN_LENGTH + length] =
            spelling_of(codes->literals[FIRST_LENGTH + split.symbol], split.rest, split.rest_bits);
    }
    for (uint32_t symbol = 0; symbol < DISTANCE_SYMBOLS; symbol++)
        spellings[TOKEN_DISTANCE + symbol] =
            spelling_of(codes->distances[symbol], 0, symbol < 2 ? 0 : symbol / 2 - 1);
}

static inline void put_token(struct bits *bits, const struct spelling *spellings, uint32_t token)
{
    const struct spelling *spelling = &spellings[(uint16_t)token];
    put(bits, spelling->bits | token >> TOKEN_KIND_BITS << spelling->rest_at, spelling->length);
}

/* The bits go in and out by value, which keeps them in registers. */
static struct bits put_tokens(struct bits bits, const uint32_t *tokens, size_t count,
                              const struct codes *codes)
{
    struct spelling spellings[TOKEN_KINDS];
    spell_kinds(codes, spellings);
    for (size_t at = 0; at + 1 < count; at += 2) {
        put_token(&bits, spellings, tokens[at]);
        put_token(&bits, spellings, tokens[at + 1]);
        flush(&bits);
    }
    if (count % 2)
        put_token(&bits, spellings, tokens[count - 1]);
    return bits;
}

static void put_block(struct bits *bits, const uint32_t *tokens, size_t count, bool is_last)
{
    struct codes codes = {0};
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
    struct bits bits = {0};
    do {
        size_t count = repeats_find(finder, deflater->tokens);
        if (!(bits.to = buffer_reserve(out, count * sizeof(uint32_t) + FRAME_ROOM)))
            return;
        put_block(&bits, deflater->tokens, count, finder->at == text.size);
        out->size = (size_t)(bits.to - out->data);
    } while (finder->at < text.size);
    out->size += bits.count > 0; /* The last flush has written them. */
}

#include "huffman.h"

#include <stdbool.h>
#include <stdlib.h>

/* In the array of nodes the leaves come first, lightest first. An inner node follows
 * its children. */
struct huffman_node {
    uint32_t weight;
    uint16_t symbol;
    uint16_t parent;
    uint16_t depth;
};

static int by_weight(const void *left, const void *right)
{
    const struct huffman_node *a = left, *b = right;
    return a->weight != b->weight ? (a->weight < b->weight ? -1 : 1) : a->symbol - b->symbol;
}

/* Builds the tree over the sorted leaves, and returns its greatest depth. Inner nodes are made in
 * order of weight too, so the lightest node left is always the next leaf or the next inner node. */
static unsigned grow_tree(struct huffman_node *nodes, size_t leaves)
{
    size_t leaf = 0, inner = leaves, root = 2 * leaves - 2;
    for (size_t made = leaves; made <= root; made++) {
        nodes[made] = (struct huffman_node){0};
        for (int side = 0; side < 2; side++) {
            bool takes_leaf =
                leaf < leaves && (inner == made || nodes[leaf].weight <= nodes[inner].weight);
            struct huffman_node *child = &nodes[takes_leaf ? leaf++ : inner++];
            child->parent = (uint16_t)made;
            nodes[made].weight += child->weight;
        }
    }
    for (size_t at = root; at--;)
        nodes[at].depth = (uint16_t)(nodes[nodes[at].parent].depth + 1);
    return nodes[0].depth;
}

void huffman_choose_lengths(const uint32_t *counts, size_t symbols, struct huffman_code *codes)
{
    struct huffman_node nodes[2 * HUFFMAN_MOST_SYMBOLS];
    for (size_t symbol = 0; symbol < symbols; symbol++)
        nodes[symbol] = (struct huffman_node){counts[symbol] + 1, (uint16_t)symbol, 0, 0};
    qsort(nodes, symbols, sizeof *nodes, by_weight);

    /* A tree that is too deep is flattened by making its rarest symbols heavier, which barely
     * affects the size of the output. */
    for (uint32_t least = 2; grow_tree(nodes, symbols) > HUFFMAN_LONGEST; least *= 2)
        for (size_t at = 0; at < symbols && nodes[at].weight < least; at++)
            nodes[at].weight = least;
    for (size_t at = 0; at < symbols; at++)
        codes[nodes[at].symbol].length = nodes[at].depth;
}

static uint16_t reversed(unsigned bits, unsigned length)
{
    unsigned result = 0;
    for (; length; length--, bits >>= 1)
        result = result << 1 | (bits & 1);
    return (uint16_t)result;
}

void huffman_assign_bits(struct huffman_code *codes, size_t symbols)
{
    unsigned counts[HUFFMAN_LONGEST + 1] = {0}, next[HUFFMAN_LONGEST + 1] = {0};
    for (size_t at = 0; at < symbols; at++)
        counts[codes[at].length]++;
    for (unsigned length = 2; length <= HUFFMAN_LONGEST; length++)
        next[length] = 2 * (next[length - 1] + counts[length - 1]);
    for (struct huffman_code *code = codes; code < codes + symbols; code++)
        code->bits = reversed(next[code->length]++, code->length);
}

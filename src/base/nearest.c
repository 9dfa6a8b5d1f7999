#include "nearest.h"

#include <ctype.h>

enum { WANTED_LIMIT = 128 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool is_same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest edits that turn `wanted` into some part of `name`, in either case. A part will do,
 * because people leave out namespaces and suffixes. Swapping two neighbours is one edit. */
static size_t distance_to_part(struct span wanted, struct span name)
{
    size_t size = least(wanted.size, WANTED_LIMIT), rows[3][WANTED_LIMIT + 1] = {0}, best = size;
    for (size_t i = 0; i <= size; i++)
        rows[0][i] = i;
    for (size_t at = 0; at < name.size; at++) {
        size_t *row = rows[(at + 1) % 3], *last = rows[at % 3], *before_last = rows[(at + 2) % 3];
        for (size_t i = 1; i <= size; i++) {
            size_t replaced = last[i - 1] + !is_same_letter(wanted.data[i - 1], name.data[at]);
            row[i] = least(replaced, least(last[i], row[i - 1]) + 1);
            if (at && i > 1 && is_same_letter(wanted.data[i - 1], name.data[at - 1]) &&
                is_same_letter(wanted.data[i - 2], name.data[at]))
                row[i] = least(row[i], before_last[i - 2] + 1);
        }
        best = least(best, row[size]);
    }
    return best;
}

void nearest_offer(struct nearest *nearest, struct span name)
{
    size_t distance = distance_to_part(nearest->wanted, name);
    if (!nearest->name.size || distance < nearest->distance ||
        (distance == nearest->distance && name.size < nearest->name.size)) {
        nearest->distance = distance;
        span_assign(&nearest->name, name);
    }
}

/* A short word is within an edit or two of some part of most long names, so a name that needs edits
 * must also be of about the same length. */
bool nearest_is_close(const struct nearest *nearest)
{
    size_t size = nearest->wanted.size;
    return nearest->name.size && size >= 3 && nearest->distance <= size / 3 &&
           (!nearest->distance || nearest->name.size <= size + nearest->distance);
}

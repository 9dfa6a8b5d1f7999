#include "digits.h"

/* clang-format off */
#define ONE(a, b, c) {'0' + (a), '0' + (b), '0' + (c), !(a) + !((a) + (b))},
#define TEN(a, b) ONE(a, b, 0) ONE(a, b, 1) ONE(a, b, 2) ONE(a, b, 3) ONE(a, b, 4) \
                  ONE(a, b, 5) ONE(a, b, 6) ONE(a, b, 7) ONE(a, b, 8) ONE(a, b, 9)
#define HUNDRED(a) TEN(a, 0) TEN(a, 1) TEN(a, 2) TEN(a, 3) TEN(a, 4) \
                   TEN(a, 5) TEN(a, 6) TEN(a, 7) TEN(a, 8) TEN(a, 9)

const char digits_groups[DIGITS_GROUP_LIMIT + 1][DIGITS_IN_GROUP + 1] = {
    HUNDRED(0) HUNDRED(1) HUNDRED(2) HUNDRED(3) HUNDRED(4)
    HUNDRED(5) HUNDRED(6) HUNDRED(7) HUNDRED(8) HUNDRED(9)
};
/* clang-format on */

char *digits_put_long(char *to, uint64_t value)
{
    to = digits_put(to, value / DIGITS_GROUP_LIMIT);
    return digits_put_group(to, value % DIGITS_GROUP_LIMIT, 0);
}

char *digits_put_padded(char *to, uint64_t value, size_t count)
{
    size_t left = count;
    for (; left > DIGITS_IN_GROUP; value /= DIGITS_GROUP_LIMIT) {
        left -= DIGITS_IN_GROUP;
        memcpy(to + left, digits_groups[value % DIGITS_GROUP_LIMIT], DIGITS_IN_GROUP);
    }
    for (; left; value /= 10)
        to[--left] = (char)('0' + value % 10);
    return to + count;
}

#include "extent.h"

#include "json.h"

void extent_add(struct extent *extent, const uint32_t index[3], bool known)
{
    for (int axis = 0; known && axis < 3; axis++) {
        if (!extent->known || index[axis] < extent->box.low[axis])
            extent->box.low[axis] = index[axis];
        if (!extent->known || index[axis] > extent->box.high[axis])
            extent->box.high[axis] = index[axis];
    }
    extent->known |= known;
}

struct words words_extent(const struct extent *extent)
{
    struct words words = {"?"};
    char *to = words.text;
    for (int axis = 0; extent->known && axis < 3; axis++) {
        to += sprintf(to, "%s%u", axis ? "," : "", extent->box.low[axis]);
        if (extent->box.high[axis] != extent->box.low[axis])
            to += sprintf(to, "-%u", extent->box.high[axis]);
    }
    return words;
}

void json_extent(const char *key, const struct extent *extent)
{
    if (!extent->known) {
        json_literal(key, "null");
        return;
    }
    json_open(key, '{');
    json_triple("low", extent->box.low, true);
    json_triple("high", extent->box.high, true);
    json_close('}');
}

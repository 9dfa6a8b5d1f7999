#include "selector.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool parse_index(const char **text, uint32_t *index)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    unsigned long long value = strtoull(*text, &end, 10);
    *text = end;
    *index = (uint32_t)value;
    return value <= UINT32_MAX;
}

static bool parse_range(const char **text, uint32_t *low, uint32_t *high)
{
    if (**text == '*') {
        ++*text;
        return true;
    }
    if (!parse_index(text, low))
        return false;
    if (**text != '-') {
        *high = *low;
        return true;
    }
    ++*text;
    return !isdigit((unsigned char)**text) || (parse_index(text, high) && *low <= *high);
}

bool selector_parse(const char *text, struct selector *selector)
{
    struct selector parsed = SELECTOR_ALL;
    for (int axis = 0; axis < 3; axis++) {
        if (!parse_range(&text, &parsed.low[axis], &parsed.high[axis]))
            return false;
        if (!*text) {
            *selector = parsed;
            return true;
        }
        if (*text++ != ',')
            return false;
    }
    return false;
}

bool selector_matches(const struct selector *selector, const uint32_t index[3])
{
    for (int axis = 0; axis < 3; axis++)
        if (index[axis] < selector->low[axis] || index[axis] > selector->high[axis])
            return false;
    return true;
}

bool selector_matches_all(const struct selector *selector)
{
    return memcmp(selector, &SELECTOR_ALL, sizeof *selector) == 0;
}

bool selector_matches_kernel(const char *globs, const char *kernel)
{
    char *copy = strdup(globs);
    bool matches = !copy; /* Without memory, keep the line. */
    char *rest = copy;
    for (const char *glob; !matches && (glob = strsep(&rest, ","));)
        matches = fnmatch(glob, kernel, 0) == 0;
    free(copy);
    return matches;
}

#include "outline.h"

#include <ctype.h>

#include "base/table.h"

static size_t number_size(const char *text, size_t size)
{
    size_t at = text[0] == '-';
    if (at == size || !isdigit((unsigned char)text[at]))
        return 0;
    while (at < size && (isalnum((unsigned char)text[at]) || text[at] == '.' ||
                         ((text[at] == '-' || text[at] == '+') && tolower(text[at - 1]) == 'e')))
        at++;
    return at;
}

struct outline outline_of(const struct last_line *last)
{
    struct outline outline = {.traits = {last->lines}};
    char shape[sizeof last->text];
    size_t shape_size = 0, traits = 1;
    for (size_t at = 0; at < last->text_size;) {
        size_t size = number_size(last->text + at, last->text_size - at);
        if (size && traits < TRAITS)
            outline.traits[traits++] = table_hash(last->text + at, size, 0);
        if (last->text[at] != ' ') /* Padding depends on the numbers. */
            shape[shape_size++] = (char)(size ? '0' : last->text[at]);
        at += size ? size : 1;
    }
    outline.shape = table_hash(shape, shape_size, table_hash(last->site, last->site_size, 0));
    return outline;
}

void election_vote(struct election *election, const struct outline *outline)
{
    election->voters++;
    for (size_t i = 0; i < TRAITS; i++) {
        if (!election->leads[i])
            election->leaders[i] = outline->traits[i];
        if (election->leaders[i] == outline->traits[i])
            election->leads[i]++;
        else
            election->leads[i]--;
    }
}

uint64_t election_party(const struct election *election, const struct outline *outline)
{
    uint64_t dissents = 0;
    for (size_t i = 0; i < TRAITS; i++)
        if (2 * election->leads[i] >= election->voters &&
            election->leaders[i] != outline->traits[i])
            dissents |= 1u << i;
    return table_hash(&dissents, sizeof dissents, outline->shape);
}

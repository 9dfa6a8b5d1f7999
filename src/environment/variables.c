#include "variables.h"

#include <limits.h>
#include <stdlib.h>

#include "base/process.h"

void variables_read(struct variables *variables, pid_t pid)
{
    variables->pid = pid;
    if (pid)
        process_find(pid, "environ", "", &variables->entries);
}

void variables_free(struct variables *variables)
{
    buffer_free(&variables->entries);
}

const char *variables_text(const struct variables *variables, const char *name)
{
    if (!variables->pid)
        return getenv(name);
    const struct buffer *entries = &variables->entries;
    size_t length = strlen(name);
    for (size_t at = 0; !entries->failed && at < entries->size;) {
        const char *entry = entries->data + at;
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry + length + 1;
        at += strlen(entry) + 1;
    }
    return NULL;
}

int variables_number(const struct variables *variables, const char *name)
{
    const char *text = variables_text(variables, name);
    if (!text || !*text)
        return -1;
    char *end;
    long value = strtol(text, &end, 10);
    return *end || value < 0 || value > INT_MAX ? -1 : (int)value;
}

bool variables_changed(const struct variables *earlier, const struct variables *later,
                       const char *name)
{
    const char *before = variables_text(earlier, name), *after = variables_text(later, name);
    return after && (!before || strcmp(before, after) != 0);
}

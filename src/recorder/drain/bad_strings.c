/*
 * A fault elsewhere can also stop a thread in the midst of reading a string, so that alone proves
 * nothing. The address does. CUDA reserves the GPU's addresses in the process with no access, and
 * maps pinned and managed memory as shared; one that is private memory, or unmapped, is neither.
 */
#include "bad_strings.h"

#include <stdio.h>
#include <stdlib.h>

enum { ILLEGAL_ADDRESS = 700 };

/* False also if the map cannot be read, as when the process has ended. */
static bool is_beyond_gpu(pid_t pid, uint64_t address)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    bool is_beyond = false;
    char *row = NULL;
    size_t capacity = 0;
    for (uint64_t end = 0; end <= address && getline(&row, &capacity, maps) > 0;) {
        char *rest;
        uint64_t start = strtoull(row, &rest, 16);
        end = strtoull(rest + 1, &rest, 16);
        is_beyond = address < start || address >= end || (rest[1] == 'r' && rest[4] == 'p');
    }
    free(row);
    fclose(maps);
    return is_beyond;
}

void note_bad_strings(struct source *source, const struct event_error *error)
{
    struct table sites = {0};
    for (size_t i = 0; error->code == ILLEGAL_ADDRESS && i < STRING_SLOTS; i++) {
        struct string_slot slot = source->reader.control->strings[i];
        uint32_t module = modules_holding(&source->sites.modules, slot.site);
        if (!module || table_get(&sites, slot.site) ||
            !is_beyond_gpu(source->sink->channel->job.pid, slot.string))
            continue;
        table_put(&sites, slot.site, &sites);
        const char *place = modules_place_of(
            &source->sites.modules, &(struct description){.site = slot.site, .module = module});
        output_note(source->sink->output, NOTE_BAD_STRING,
                    FIELDS(field_hex(KEY_ADDRESS, slot.string), field_text(KEY_SITE, place)));
    }
    table_free(&sites, NULL);
}

/* A thread that stopped while reading a %s is no proof, since a fault elsewhere stops it too. The
 * string's address is proof: CUDA reserves the GPU's addresses with no access, and maps pinned and
 * managed memory as shared, so the GPU cannot read private or unmapped memory. */
#include "bad_strings.h"

#include <stdio.h>
#include <stdlib.h>

enum { ILLEGAL_ADDRESS = 700 };

/* Whether `address` is unmapped or private memory of the process. False if its map cannot be read,
 * as after its exit. */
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

void note_bad_strings(struct drain *drain, const struct event_error *error)
{
    struct table sites = {0};
    for (size_t i = 0; error->code == ILLEGAL_ADDRESS && i < STRING_SLOTS; i++) {
        struct string_slot slot = drain->reader.control->strings[i];
        uint32_t module = modules_holding(&drain->sites.modules, slot.site);
        if (!module || table_get(&sites, slot.site) ||
            !is_beyond_gpu(drain->sink->channel->job.pid, slot.string))
            continue;
        table_put(&sites, slot.site, &sites);
        const char *location = modules_location_of(
            &drain->sites.modules, &(struct description){.site = slot.site, .module = module});
        output_note(drain->sink->output, NOTE_BAD_STRING,
                    FIELDS(field_hex(KEY_ADDRESS, slot.string), field_text(KEY_SITE, location)));
    }
    table_free(&sites, NULL);
}

#include "run_marker.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/span.h"

#define PREFIX ".run-"
#define NAME_FORMAT PREFIX "%" PRIu64 "-%016" PRIx64

struct run_marker run_marker_create(const char *folder, uint64_t run)
{
    struct run_marker marker = {clock_read(CLOCK_REALTIME) / MICROSECOND, run};
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/" NAME_FORMAT, folder, marker.start, marker.run);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (file < 0)
        return (struct run_marker){0};
    close(file);
    return marker;
}

/* Returns the next marker's name, or NULL. Only a name that NAME_FORMAT would give is one of ours.
 */
static const char *next_marker(DIR *listing, struct run_marker *marker)
{
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!span_starts_with(span_of(entry->d_name), PREFIX))
            continue;
        char *rest, name[NAME_MAX];
        marker->start = strtoull(entry->d_name + strlen(PREFIX), &rest, 10);
        marker->run = strtoull(rest + (*rest == '-'), NULL, 16);
        snprintf(name, sizeof name, NAME_FORMAT, marker->start, marker->run);
        if (strcmp(name, entry->d_name) == 0)
            return entry->d_name;
    }
    return NULL;
}

void run_markers_remove(const char *folder, uint64_t before)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct run_marker marker;
    for (const char *name; (name = next_marker(listing, &marker));)
        if (marker.start < before)
            unlinkat(dirfd(listing), name, 0);
    closedir(listing);
}

struct run_marker run_marker_latest(const char *folder)
{
    struct run_marker latest = {0};
    DIR *listing = opendir(folder);
    if (!listing)
        return latest;
    for (struct run_marker marker; next_marker(listing, &marker);)
        if (marker.start > latest.start)
            latest = marker;
    closedir(listing);
    return latest;
}

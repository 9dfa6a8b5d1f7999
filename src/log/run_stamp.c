#include "run_stamp.h"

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

struct run_stamp run_stamp_create(const char *folder, uint64_t run)
{
    struct run_stamp stamp = {clock_read(CLOCK_REALTIME) / MICROSECOND, run};
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/" NAME_FORMAT, folder, stamp.start, stamp.run);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (file < 0)
        return (struct run_stamp){0};
    close(file);
    return stamp;
}

/* Returns the name of the next stamp, or NULL. Only a name that NAME_FORMAT would give counts. */
static const char *next_stamp(DIR *listing, struct run_stamp *stamp)
{
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!span_starts_with(span_of(entry->d_name), PREFIX))
            continue;
        char *rest, name[NAME_MAX];
        stamp->start = strtoull(entry->d_name + strlen(PREFIX), &rest, 10);
        stamp->run = strtoull(rest + (*rest == '-'), NULL, 16);
        snprintf(name, sizeof name, NAME_FORMAT, stamp->start, stamp->run);
        if (strcmp(name, entry->d_name) == 0)
            return entry->d_name;
    }
    return NULL;
}

void run_stamps_remove(const char *folder, uint64_t before)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct run_stamp stamp;
    for (const char *name; (name = next_stamp(listing, &stamp));)
        if (stamp.start < before)
            unlinkat(dirfd(listing), name, 0);
    closedir(listing);
}

struct run_stamp run_stamp_latest(const char *folder)
{
    struct run_stamp latest = {0};
    DIR *listing = opendir(folder);
    if (!listing)
        return latest;
    for (struct run_stamp stamp; next_stamp(listing, &stamp);)
        if (stamp.start > latest.start)
            latest = stamp;
    closedir(listing);
    return latest;
}

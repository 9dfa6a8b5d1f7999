#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "log/run_marker.h"

#define NO_LATEST_LOG "the latest run has left no log"

/* A file, known by its first log's head. */
struct candidate {
    char *path;
    char *run; /* NULL if the file cannot be read. */
    uint64_t start;
};

bool log_is_log_name(const char *name)
{
    return fnmatch("*.log.gz", name, FNM_PERIOD) == 0 || fnmatch("*.log", name, FNM_PERIOD) == 0;
}

static int is_log_name(const struct dirent *entry)
{
    return log_is_log_name(entry->d_name);
}

static bool is_new(struct folder *folder, const char *path, bool patient)
{
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || (patient && !status.st_size)))
        return false;
    uint64_t key = table_hash(path, strlen(path), 0);
    return !table_get(&folder->seen, key) && table_put(&folder->seen, key, folder);
}

static void identify(struct candidate *candidate, struct problem_sink problems)
{
    struct source_list heads = {.problems = problems};
    sources_open(&heads, candidate->path, true);
    if (heads.count) {
        const struct log_process *process = heads.items[0]->feed.process;
        struct span run = log_field(&process->head, KEY_RUN);
        candidate->run = run.size ? strndup(run.data, run.size) : strdup(candidate->path);
        candidate->start = process->start;
    }
    sources_free(&heads);
    struct stat status;
    if (!candidate->start && stat(candidate->path, &status) == 0)
        candidate->start = (uint64_t)status.st_mtime * MICROSECONDS_PER_SECOND;
}

static int newest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->start != b->start ? (a->start < b->start ? 1 : -1) : strcmp(a->path, b->path);
}

static char *pick_run(const struct candidate *candidates, size_t count, unsigned nth)
{
    const char *newest = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *run = candidates[i].run;
        if (run && (nth == 1 || (newest && strcmp(run, newest) != 0)))
            return strdup(run);
        newest = newest ? newest : run;
    }
    return NULL;
}

/* One rank of a job may use no GPU, while others with the same id do. */
static bool is_latest_run(struct run_marker marker, const struct candidate *candidates,
                          size_t count)
{
    char id[sizeof "0123456789abcdef"];
    snprintf(id, sizeof id, "%016" PRIx64, marker.run);
    for (size_t i = 0; i < count; i++)
        if (candidates[i].start >= marker.start ||
            (candidates[i].run && strcmp(candidates[i].run, id) == 0))
            return false;
    return marker.start && count;
}

/* An unreadable file is a failure unless it is older than the run, and so no part of it. */
static bool open_run(struct folder *folder, struct candidate *candidates, size_t count,
                     struct source_list *sources)
{
    for (size_t i = 0; i < count; i++)
        identify(&candidates[i], sources->problems);
    qsort(candidates, count, sizeof *candidates, newest_first);
    if (!folder->run) {
        unsigned unlogged =
            count && is_latest_run(run_marker_latest(folder->path), candidates, count);
        folder->lacks_latest_run = unlogged && folder->nth_run == 1;
        if (!folder->lacks_latest_run)
            folder->run = pick_run(candidates, count, folder->nth_run - unlogged);
    }
    bool sound = true;
    size_t unreadable = 0;
    for (size_t i = 0; i < count; i++) {
        unreadable += !candidates[i].run;
        if (!candidates[i].run || !folder->run || strcmp(candidates[i].run, folder->run) != 0)
            continue;
        sound &= sources_open(sources, candidates[i].path, false) && !unreadable;
        sources->unopened += unreadable;
        unreadable = 0;
    }
    return sound;
}

static bool open_candidates(struct folder *folder, struct candidate *candidates, size_t count,
                            struct source_list *sources)
{
    if (folder->run || folder->nth_run)
        return open_run(folder, candidates, count, sources);
    struct run_marker marker = count ? run_marker_latest(folder->path) : (struct run_marker){0};
    bool sound = true;
    for (size_t i = 0; i < count; i++) {
        sound &= sources_open(sources, candidates[i].path, false);
        if (marker.start)
            identify(&candidates[i], (struct problem_sink){0});
    }
    folder->lacks_latest_run = is_latest_run(marker, candidates, count);
    return sound;
}

static const char *why_nothing(const struct folder *folder, size_t files)
{
    if (!files)
        return "no logs in this folder; a program that never uses CUDA leaves none";
    if (folder->nth_run > 1)
        return "this folder holds no earlier run to compare with";
    return folder->run ? "no log of that run in this folder" : "no readable log in this folder";
}

bool folder_open_new(struct folder *folder, struct source_list *sources, bool patient)
{
    struct dirent **names;
    int found = scandir(folder->path, &names, is_log_name, versionsort);
    if (found < 0) {
        if (!patient)
            problem_tell(sources->problems, folder->path,
                         errno == ENOENT
                             ? "no such folder; name a log, or make one with `cuscribe run`"
                             : strerror(errno));
        return patient;
    }
    struct candidate *candidates = calloc((size_t)found + 1, sizeof *candidates);
    size_t count = 0, before = sources->count;
    const char *slash = folder->path[strlen(folder->path) - 1] == '/' ? "" : "/";
    bool sound = candidates;
    for (int i = 0; i < found; i++) {
        char *path;
        sound = sound && asprintf(&path, "%s%s%s", folder->path, slash, names[i]->d_name) > 0;
        if (sound && is_new(folder, path, patient))
            candidates[count++].path = path;
        else if (sound)
            free(path);
        free(names[i]);
    }
    free(names);
    if (!sound)
        problem_tell(sources->problems, folder->path, strerror(ENOMEM));
    sound = sound && open_candidates(folder, candidates, count, sources);
    if (folder->lacks_latest_run) {
        problem_tell(sources->problems, folder->path,
                     !folder->nth_run ? NO_LATEST_LOG "; these logs are of earlier runs"
                     : patient        ? NO_LATEST_LOG " so far; waiting for one"
                                      : NO_LATEST_LOG "; --run=previous reads the run before it");
        sound &= patient || !folder->nth_run;
    } else if (sources->count == before && !patient && (sound || count)) {
        problem_tell(sources->problems, folder->path, why_nothing(folder, count));
        sound = false;
    }
    for (size_t i = 0; i < count; i++) {
        free(candidates[i].path);
        free(candidates[i].run);
    }
    free(candidates);
    return sound;
}

void folder_free(struct folder *folder)
{
    free(folder->run);
    table_free(&folder->seen, NULL);
}

#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "log/run_stamp.h"

#define NO_LATEST_LOG "the latest run has left no log"

/* A file in the folder, with the run and start from the head of its first log. */
struct candidate {
    char *path;
    char *run; /* NULL if the file cannot be read. */
    uint64_t start;
    uint64_t ids[2]; /* The hashes of `run`, and of the outer run's id or else of `run` again. */
    unsigned nth;    /* From 1, which of the newest runs the log is of; 0 if none of those. */
};

bool log_is_log_name(const char *name)
{
    return fnmatch("*.log.gz", name, FNM_PERIOD) == 0 || fnmatch("*.log", name, FNM_PERIOD) == 0;
}

static int is_log_name(const struct dirent *entry)
{
    return log_is_log_name(entry->d_name);
}

static bool is_new(struct folder *folder, const char *path, bool is_following)
{
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || (is_following && !status.st_size)))
        return false;
    uint64_t key = table_hash(path, strlen(path), 0);
    return !table_get(&folder->seen, key) && table_put(&folder->seen, key, folder);
}

static void identify(struct candidate *candidate, struct problem_sink problems)
{
    struct cursor_list heads = {.problems = problems};
    cursors_open(&heads, candidate->path, true);
    if (heads.count) {
        const struct log_process *process = heads.items[0]->feed.process;
        struct span run = log_field(&process->head, KEY_RUN);
        candidate->run = run.size ? strndup(run.data, run.size) : strdup(candidate->path);
        candidate->start = process->start;
        struct span outer = log_field(&process->head, KEY_OUTER_RUN);
        candidate->ids[0] = span_hash(run.size ? run : span_of(candidate->path), 0);
        candidate->ids[1] = outer.size ? span_hash(outer, 0) : candidate->ids[0];
    }
    cursors_free(&heads);
    struct stat status;
    if (!candidate->start && stat(candidate->path, &status) == 0)
        candidate->start = (uint64_t)status.st_mtim.tv_sec * MICROSECONDS_PER_SECOND +
                           (uint64_t)status.st_mtim.tv_nsec / 1000;
}

static int newest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->start != b->start ? (a->start < b->start ? 1 : -1) : strcmp(a->path, b->path);
}

/* Gives `first`'s `nth` to all that belongs with it. One `cuscribe run` can be around several jobs,
 * and one job around several `cuscribe run`s, so that is whatever is linked to it by either id. */
static bool gather_run(struct candidate *first, const struct candidate *end)
{
    struct table ids = {0};
    bool is_whole = table_put(&ids, first->ids[0], first) && table_put(&ids, first->ids[1], first);
    for (size_t known = 0; is_whole && known < ids.count;) {
        known = ids.count;
        for (struct candidate *each = first + 1; is_whole && each < end; each++) {
            if (!each->run || each->nth ||
                !(table_get(&ids, each->ids[0]) || table_get(&ids, each->ids[1])))
                continue;
            each->nth = first->nth;
            is_whole = table_put(&ids, each->ids[0], each) && table_put(&ids, each->ids[1], each);
        }
    }
    table_free(&ids, NULL);
    return is_whole;
}

/* Numbers the `nth` newest runs, and returns an id of the last of them; NULL if there are fewer. */
static char *pick_run(struct candidate *candidates, size_t count, unsigned nth)
{
    unsigned found = 0;
    for (struct candidate *each = candidates; each < candidates + count; each++) {
        if (!each->run || each->nth)
            continue;
        each->nth = ++found;
        if (!gather_run(each, candidates + count))
            return NULL;
        if (found == nth)
            return strdup(each->run);
    }
    return NULL;
}

/* Whether the stamp is of a run that is newer than all the logs and has left none. A log with the
 * stamp's id refutes that: one rank of a job may use no GPU while the others do. */
static bool is_latest_run(struct run_stamp stamp, const struct candidate *candidates, size_t count)
{
    char id[sizeof "0123456789abcdef"];
    snprintf(id, sizeof id, "%016" PRIx64, stamp.run);
    for (size_t i = 0; i < count; i++)
        if (candidates[i].start >= stamp.start ||
            (candidates[i].run && strcmp(candidates[i].run, id) == 0))
            return false;
    return stamp.start && count;
}

/* Opens the logs of one run. An unreadable file counts as a failure only if it is newer than one of
 * those logs, and so may be part of the run. */
static bool open_run(struct folder *folder, struct candidate *candidates, size_t count,
                     struct cursor_list *cursors)
{
    for (size_t i = 0; i < count; i++)
        identify(&candidates[i], cursors->problems);
    qsort(candidates, count, sizeof *candidates, newest_first);
    unsigned wanted = 0;
    if (!folder->run) {
        unsigned unlogged =
            count && is_latest_run(run_stamp_latest(folder->path), candidates, count);
        folder->lacks_latest_run = unlogged && folder->nth_run == 1;
        if (!folder->lacks_latest_run)
            folder->run = pick_run(candidates, count, wanted = folder->nth_run - unlogged);
    }
    bool sound = true;
    size_t unreadable = 0;
    for (size_t i = 0; i < count; i++) {
        unreadable += !candidates[i].run;
        if (!candidates[i].run || !folder->run ||
            (wanted ? candidates[i].nth != wanted : strcmp(candidates[i].run, folder->run) != 0))
            continue;
        sound &= cursors_open(cursors, candidates[i].path, false) && !unreadable;
        cursors->unopened += unreadable;
        unreadable = 0;
    }
    return sound;
}

static bool open_candidates(struct folder *folder, struct candidate *candidates, size_t count,
                            struct cursor_list *cursors)
{
    if (folder->run || folder->nth_run)
        return open_run(folder, candidates, count, cursors);
    struct run_stamp stamp = count ? run_stamp_latest(folder->path) : (struct run_stamp){0};
    bool sound = true;
    for (size_t i = 0; i < count; i++) {
        sound &= cursors_open(cursors, candidates[i].path, false);
        if (stamp.start)
            identify(&candidates[i], (struct problem_sink){0});
    }
    folder->lacks_latest_run = is_latest_run(stamp, candidates, count);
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

bool folder_open_new(struct folder *folder, struct cursor_list *cursors, bool is_following)
{
    struct dirent **names;
    int found = scandir(folder->path, &names, is_log_name, versionsort);
    if (found < 0) {
        if (!is_following)
            problem_report(cursors->problems, folder->path,
                           errno == ENOENT
                               ? "no such folder; name a log, or make one with `cuscribe run`"
                               : strerror(errno));
        return is_following;
    }
    struct candidate *candidates = calloc((size_t)found + 1, sizeof *candidates);
    size_t count = 0, before = cursors->count;
    const char *slash = folder->path[strlen(folder->path) - 1] == '/' ? "" : "/";
    bool sound = candidates;
    for (int i = 0; i < found; i++) {
        char *path;
        sound = sound && asprintf(&path, "%s%s%s", folder->path, slash, names[i]->d_name) > 0;
        if (sound && is_new(folder, path, is_following))
            candidates[count++].path = path;
        else if (sound)
            free(path);
        free(names[i]);
    }
    free(names);
    if (!sound)
        problem_report(cursors->problems, folder->path, strerror(ENOMEM));
    sound = sound && open_candidates(folder, candidates, count, cursors);
    if (folder->lacks_latest_run) {
        problem_report(cursors->problems, folder->path,
                       !folder->nth_run ? NO_LATEST_LOG "; these logs are of earlier runs"
                       : is_following   ? NO_LATEST_LOG " so far; waiting for one"
                                        : NO_LATEST_LOG "; --run=previous reads the run before it");
        sound &= is_following || !folder->nth_run;
    } else if (cursors->count == before && !is_following && (sound || count)) {
        problem_report(cursors->problems, folder->path, why_nothing(folder, count));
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

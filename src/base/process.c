#include "process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum { STATE = 3, PARENT = 4, GROUP = 5, THREADS = 20, STARTED = 22 };

static int open_entry(pid_t pid, const char *entry)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, entry);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool process_describe(pid_t pid, struct process *process)
{
    int file = open_entry(pid, "stat");
    if (file < 0)
        return false;
    char text[1024] = "";
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);

    /* The program's name, in brackets before the state, may itself hold brackets and spaces. */
    char *cursor = strrchr(text, ')');
    if (size <= 0 || !cursor || strlen(cursor) < sizeof ") R")
        return false;
    char state = cursor[2];
    cursor += strlen(") R");
    long long fields[STARTED + 1];
    for (int field = STATE + 1; field <= STARTED; field++)
        fields[field] = strtoll(cursor, &cursor, 10);
    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)fields[PARENT],
        .group = (pid_t)fields[GROUP],
        .started = (uint64_t)fields[STARTED],
        .stopped = state == 'T' || state == 't',
        .ended = (state == 'Z' || state == 'X') && fields[THREADS] <= 1,
    };
    return true;
}

const char *process_find(pid_t pid, const char *list, const char *prefix, struct buffer *storage)
{
    buffer_clear(storage);
    int file = open_entry(pid, list);
    if (file < 0)
        return NULL;
    char chunk[1024];
    for (ssize_t size; (size = read(file, chunk, sizeof chunk)) > 0;)
        buffer_append(storage, chunk, (size_t)size);
    close(file);

    const char *strings = buffer_string(storage);
    for (size_t at = 0; !storage->failed && at < storage->size; at += strlen(strings + at) + 1)
        if (strncmp(strings + at, prefix, strlen(prefix)) == 0)
            return strings + at + strlen(prefix);
    return NULL;
}

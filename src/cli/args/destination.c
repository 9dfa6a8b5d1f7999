#include "destination.h"

#include <err.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "args.h"
#include "base/files.h"
#include "log/read/folder.h"

static bool is_an_input(const struct log_inputs *inputs, const char *output)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path = strcmp(inputs->paths[i], "-") == 0 ? "/dev/stdin" : inputs->paths[i];
        if (is_same_file(path, output))
            return true;
    }
    return false;
}

void destination_check(const struct log_inputs *inputs, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (is_an_input(inputs, path) || log_is_log_name(basename(path))))
        usage_error("--output '%s' would overwrite a log", path);
}

/* freopen() cannot take the stream that progress_start() may have made of stdout. */
void destination_open(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, DEFFILEMODE);
    if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
        err(EXIT_USAGE, "cannot write to %s", path);
    if (fd != STDOUT_FILENO)
        close(fd);
}

#include "cores.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "log/write/compose.h"
#include "protocol/warning.h"

static bool write_to_pipe(const char *path)
{
    int pipe = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
    bool is_written = pipe >= 0 && write(pipe, "1", 1) == 1;
    if (!is_written)
        warning("cannot ask the driver for a core dump through %s: %s", path, strerror(errno));
    if (pipe >= 0)
        close(pipe);
    return is_written;
}

void cores_watch(struct cores *cores, struct pipeline *pipeline, uint64_t stalled_for)
{
    uint32_t seconds = cores->request.seconds;
    if (!seconds || stalled_for < seconds * SECOND)
        return;
    cores->request.seconds = 0;
    if (access(buffer_string(&cores->request.file), F_OK) == 0) /* A fault is being dumped. */
        return;
    if (!(cores->has_requested = write_to_pipe(buffer_string(&cores->request.pipe))))
        return;
    warning("the application has waited %u s for one launch: taking a core dump, which ends the "
            "application",
            seconds);
    output_note(&pipeline->output, NOTE_CORE, FIELDS(field_text(KEY_WHY, "hang")));
}

void cores_note(struct cores *cores, struct pipeline *pipeline)
{
    struct stat status;
    cores->has_dump =
        cores->request.file.size && stat(buffer_string(&cores->request.file), &status) == 0;
    if (!cores->has_dump)
        return;
    output_note(&pipeline->output, NOTE_CORE,
                FIELDS(field_text(KEY_WHY, cores->has_requested ? "hang" : "fault"),
                       field_number(KEY_BYTES, (uint64_t)status.st_size)));
    ledger_count(&pipeline->ledger, COUNTER_CORE_DUMPS);
}

void cores_finish(struct cores *cores, const char *log)
{
    const char *file = buffer_string(&cores->request.file);
    struct buffer beside = {0};
    core_path_beside(log, &beside);
    if (cores->has_dump && (!*log || rename(file, buffer_string(&beside)) != 0))
        warning("the core dump could not be put beside the log, and stays in %s", file);
    if (cores->request.pipe.size) /* The driver leaves the pipe behind after an abort or a kill. */
        unlink(buffer_string(&cores->request.pipe));
    buffer_free(&beside);
    buffer_free(&cores->request.file);
    buffer_free(&cores->request.pipe);
}

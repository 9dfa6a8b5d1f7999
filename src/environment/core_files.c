#include "core_files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/span.h"

/* Holds core_request()'s `seconds`. If it is unset, the driver's variables were set by the user,
 * and we leave their dumps alone. */
#define REQUEST_VARIABLE "CUSCRIBE_CORE_REQUEST"
#define FILE_VARIABLE "CUDA_COREDUMP_FILE"
#define PIPE_VARIABLE "CUDA_COREDUMP_PIPE"

/* The flags of a dump without memory. skip_abort must never be added: with it the driver swallows
 * the error, and the application runs on. Drivers such as 535 ignore these flags, and read
 * CUDA_ENABLE_LIGHTWEIGHT_COREDUMP instead. */
#define LIGHT_DUMP                                                        \
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory," \
    "skip_local_memory,skip_constbank_memory"

/* The driver takes a path of 1,023 bytes, in which the host's name and the pid must fit too. */
enum { LONGEST_FOLDER = 900 };

static bool set_text(const char *variable, struct buffer *text)
{
    bool is_set = !text->failed && setenv(variable, buffer_string(text), 1) == 0;
    buffer_free(text);
    return is_set;
}

/* The path includes the time, so that a file of an earlier run is not taken for this run's. */
static bool set_path(const char *variable, const char *folder, const char *suffix)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/cuscribe-%" PRIx64 ".%%h.%%p.%s", folder, clock_read(CLOCK_REALTIME),
                  suffix);
    return set_text(variable, &path);
}

static bool suits_the_driver(const char *folder)
{
    return folder && *folder == '/' && strlen(folder) <= LONGEST_FOLDER && !strchr(folder, '%');
}

const char *core_request(const char *dir, uint32_t seconds)
{
    if (!suits_the_driver(dir))
        return "the driver takes no folder whose path has a % or more than 900 bytes";
    const char *scratch = suits_the_driver(temporary_folder()) ? temporary_folder() : "/tmp";
    struct buffer number = {0};
    buffer_printf(&number, "%u", seconds);
    bool is_set = set_text(REQUEST_VARIABLE, &number) && set_path(FILE_VARIABLE, dir, "core") &&
                  setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1", 1) == 0 &&
                  setenv("CUDA_COREDUMP_GENERATION_FLAGS", LIGHT_DUMP, 1) == 0 &&
                  setenv("CUDA_ENABLE_LIGHTWEIGHT_COREDUMP", "1", 1) == 0;
    /* The driver aborts the process after a dump. Python's buffers cannot be flushed then if a
     * thread that is inside CUDA holds the interpreter's lock. */
    is_set = is_set && setenv("PYTHONUNBUFFERED", "1", 1) == 0;
    if (is_set && seconds)
        is_set = set_path(PIPE_VARIABLE, scratch, "pipe") &&
                 setenv("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "1", 1) == 0;
    return is_set ? NULL : "out of memory";
}

static void expand(const char *template, pid_t application, struct buffer *out)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (const char *at = template; at && *at; at++) {
        bool is_field = at[0] == '%' && (at[1] == 'h' || at[1] == 'p');
        if (!is_field)
            buffer_append(out, at, 1);
        else if (*++at == 'h')
            buffer_puts(out, host);
        else
            buffer_printf(out, "%d", application);
    }
}

void core_find_request(pid_t application, struct core_request *request)
{
    const char *seconds = getenv(REQUEST_VARIABLE);
    if (!seconds)
        return;
    expand(getenv(FILE_VARIABLE), application, &request->file);
    if ((request->seconds = (uint32_t)strtoul(seconds, NULL, 10)))
        expand(getenv(PIPE_VARIABLE), application, &request->pipe);
}

static void drop_suffix(struct span *name, const char *suffix)
{
    size_t size = strlen(suffix);
    if (name->size >= size && span_is(span_from(*name, name->size - size), suffix))
        name->size -= size;
}

void core_path_beside(const char *log, struct buffer *out)
{
    struct span name = span_of(log);
    drop_suffix(&name, ".gz");
    drop_suffix(&name, ".log");
    buffer_printf(out, "%.*s.core", SPAN_ARGS(name));
}

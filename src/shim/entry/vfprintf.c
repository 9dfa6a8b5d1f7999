#include "vfprintf.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/process.h"
#include "base/span.h"
#include "protocol/run_socket.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/loader.h"
#include "shim/progress/sync.h"
#include "shim/session/session.h"

enum { MOST_CALLERS = 1024 };

const vfprintf_function own_vfprintf = vfprintf; /* Bound by -Bsymbolic-functions. */

/* Formats the text and posts it. Returns its size, or -1 if the recorder did not get it. */
__attribute__((format(printf, 2, 0))) static int post_text(enum event_type type, const char *format,
                                                           va_list args)
{
    struct channel *channel = session_channel();
    int saved_errno = errno;
    if (!channel || !session_has_recorder(channel)) {
        if (channel)
            channel->has_missed_output = true;
        errno = saved_errno;
        return -1;
    }
    char *text;
    va_list copy;
    va_copy(copy, args);
    int size = vasprintf(&text, format, copy);
    va_end(copy);
    if (size >= 0) {
        if (!session_post(type, NULL, 0, text, (size_t)size))
            size = -1;
        free(text);
    } else {
        session_note_no_memory();
    }
    errno = saved_errno;
    return size;
}

/* Whether `address` lies in libcuda. This reads /proc, since dladdr() would take the loader's lock
 * under whichever locks vfprintf's caller holds. */
static bool is_in_driver_file(uintptr_t address)
{
    struct buffer maps = {0};
    process_find(getpid(), "maps", "", &maps);
    bool is_inside = false;
    for (struct span rest = span_of(buffer_string(&maps)), row; span_take_line(&rest, &row);) {
        char *dash;
        if (strtoull(row.data, &dash, 16) <= address && address < strtoull(dash + 1, NULL, 16)) {
            const char *name = memrchr(row.data, '/', row.size);
            is_inside = name && strncmp(name, "/libcuda.so", strlen("/libcuda.so")) == 0;
        }
    }
    buffer_free(&maps);
    return is_inside;
}

/* Tells `cuscribe run` if libcuda prints with no session, as when a library found the driver past
 * our hooks. Only the first MOST_CALLERS call sites of vfprintf are checked, each once. */
static void notice_unhooked_driver(const void *caller)
{
    static const void *_Atomic callers[MOST_CALLERS];
    static atomic_bool is_reported;
    for (size_t i = 0; i < MOST_CALLERS && !is_reported && callers[i] != caller; i++) {
        const void *none = NULL;
        if (callers[i] || !atomic_compare_exchange_strong(&callers[i], &none, caller))
            continue;
        int saved_errno = errno;
        if (getenv(RUN_SOCKET_VARIABLE) && is_in_driver_file((uintptr_t)caller) &&
            !atomic_exchange(&is_reported, true))
            run_socket_tell(RUN_UNLOGGED);
        errno = saved_errno;
        return;
    }
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
EXPORT int vfprintf(FILE *stream, const char *format, va_list args)
{
    static _Atomic(vfprintf_function) next;
    if (!next)
        next = (vfprintf_function)plain_dlsym(RTLD_NEXT, "vfprintf");
    if (!next)
        next = (vfprintf_function)libc_symbol("vfprintf");
    const void *caller = __builtin_return_address(0);
    if (stream == stdout && !session_channel() && !session_is_over())
        notice_unhooked_driver(caller);
    if (!driver_owns_address(caller) || !session_is_open())
        return next(stream, format, args);

    if (stream == stderr)
        post_text(EVENT_ASSERT_TEXT, format, args);
    if (stream != stdout)
        return next(stream, format, args);
    int size = post_text(EVENT_FIFO_TEXT, format, args);
    if (size >= 0) {
        sync_expect_echo();
        return size;
    }
    sync_flush(); /* The text that the recorder did get comes first. */
    return next(stream, format, args);
}

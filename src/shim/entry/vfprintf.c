#include "vfprintf.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "shim/driver.h"
#include "shim/loader.h"
#include "shim/session.h"
#include "shim/sync.h"

const vfprintf_function own_vfprintf = vfprintf; /* Bound by -Bsymbolic-functions. */

/* Returns the text's size, or -1 if the recorder did not get it. */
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

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
EXPORT int vfprintf(FILE *stream, const char *format, va_list args)
{
    static _Atomic(vfprintf_function) next;
    if (!next)
        next = (vfprintf_function)plain_dlsym(RTLD_NEXT, "vfprintf");
    if (!next)
        next = (vfprintf_function)libc_symbol("vfprintf");
    if (!driver_owns_address(__builtin_return_address(0)) || !session_is_open())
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

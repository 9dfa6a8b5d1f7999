#include "doorbell.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "member.h"
#include "protocol/timing.h"

static socklen_t name_socket(struct sockaddr_un *address, uint64_t log_key)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int size = sprintf(address->sun_path + 1, "cuscribe-log-%08" PRIx64, log_key);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size);
}

int doorbell_install(uint64_t log_key)
{
    struct sockaddr_un address;
    socklen_t size = name_socket(&address, log_key);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || (bind(listener, (struct sockaddr *)&address, size) == 0 &&
                         listen(listener, SOMAXCONN) == 0))
        return listener;
    close(listener);
    return -1;
}

/* A writer on another host, or in a network of its own, writes what it holds within this time.
 * One pause serves for all the logs of a job. */
static void allow_for_distant_writers(void)
{
    static _Thread_local uint64_t first_ring;
    first_ring = first_ring ? first_ring : clock_now();
    uint64_t waited = clock_now() - first_ring;
    if (waited < DISTANT_WRITER_DELAY)
        poll(NULL, 0, (int)((DISTANT_WRITER_DELAY - waited) / MILLISECOND));
}

bool doorbell_ring(int fd)
{
    char header[MEMBER_HEADER_LIMIT];
    struct member_index index;
    ssize_t got = pread(fd, header, sizeof header, 0);
    if (got <= 0 || member_read_header((struct span){header, (size_t)got}, &index) != MEMBER_VALID)
        return true;
    struct sockaddr_un address;
    socklen_t size = name_socket(&address, index.log_key);
    struct pollfd writer = {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLIN,
                            0};
    bool is_answered = true;
    if (connect(writer.fd, (struct sockaddr *)&address, size) == 0)
        is_answered = TEMP_FAILURE_RETRY(poll(&writer, 1, (int)(READER_TIMEOUT / MILLISECOND))) > 0;
    else
        allow_for_distant_writers();
    if (writer.fd >= 0)
        close(writer.fd);
    return is_answered;
}

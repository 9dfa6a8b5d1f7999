#include "live.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "member.h"
#include "protocol/timing.h"

/* A record lock is used because, unlike flock(), it can be tested without being taken, also over
 * NFS. */
void log_lock(int fd)
{
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

bool log_has_writer(int fd)
{
    struct flock request = {.l_type = F_WRLCK};
    return fcntl(fd, F_OFD_GETLK, &request) == 0 && request.l_type != F_UNLCK;
}

static socklen_t name_socket(struct sockaddr_un *address, uint64_t log_key)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int size = sprintf(address->sun_path + 1, "cuscribe-log-%08" PRIx64, log_key);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size);
}

int log_listen_for_readers(uint64_t log_key)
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

/* A writer on another host, or in another network namespace, cannot be reached, but it writes what
 * it holds within DISTANT_WRITER_DELAY. The delay counts from the first request, so that it is
 * waited only once for all the logs of a job. */
static void allow_for_distant_writers(void)
{
    static _Thread_local uint64_t first_request;
    first_request = first_request ? first_request : clock_now();
    uint64_t waited = clock_now() - first_request;
    if (waited < DISTANT_WRITER_DELAY)
        poll(NULL, 0, (int)((DISTANT_WRITER_DELAY - waited) / MILLISECOND));
}

bool log_request_flush(int fd)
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

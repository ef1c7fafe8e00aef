/* Talks to the `infer-analyze record` that started this process, if one did. */
#include "tracepoints/emit/provider/process.h"
#include "tracepoints/schema/events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

enum { WAIT_SECONDS = 30 };

/* Returns the connection, or -1. The recorder learns our pid from the socket, so nothing is sent. */
static int call(const char *suffix, int flags)
{
    const char *path = secure_getenv(RECORD_SOCKET_VARIABLE);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path ||
        snprintf(address.sun_path, sizeof address.sun_path, "%s%s", path, suffix) >= (int)sizeof address.sun_path)
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0)
        return -1;
    struct timeval limit = {.tv_sec = WAIT_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

__attribute__((constructor)) void recorder_join(void)
{
    int fd = call("", 0);
    if (fd < 0)
        return;
    for (char byte; read(fd, &byte, 1) < 0 && errno == EINTR;)
        continue;
    close(fd);
}

/* Tells the recorder that no event was left half written, so that it may lend our buffers to the next process. */
__attribute__((destructor)) static void recorder_leave(void)
{
    int fd = call(RECORD_LEAVE_SUFFIX, SOCK_NONBLOCK);
    if (fd >= 0)
        close(fd);
}

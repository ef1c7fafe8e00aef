/* Meeting sessions: noticing those that start late, and joining the one of `infer-analyze record`. */
#include "tracepoints/emit/provider/provider.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

enum { RECORDER_WAIT_SECONDS = 30 };

/* LTTng exports this but has it in no public header, hence weak. Without it, writers still notice
 * events being enabled, and repeat their definitions anyway. */
int lttng_ust_tracepoint_provider_register(const char *provider, const char *event, void (*probe)(void), void *data,
                                           const char *signature) __attribute__((weak));

static atomic_uint epoch;

unsigned infer_trace_epoch(void)
{
    return atomic_load_explicit(&epoch, memory_order_relaxed);
}

/* Runs on LTTng's own thread, under its lock. */
static void on_session_start(void *data, void *session)
{
    (void)data;
    (void)session;
    atomic_fetch_add_explicit(&epoch, 1, memory_order_relaxed);
}

/* The recorder adds this process to its session, then hangs up. */
static void join_recorder(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, strlen(path) + 1);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    struct timeval limit = {.tv_sec = RECORDER_WAIT_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    char byte;
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        while (read(fd, &byte, 1) < 0 && errno == EINTR)
            continue;
    close(fd);
}

__attribute__((constructor)) static void meet_sessions(void)
{
    if (lttng_ust_tracepoint_provider_register)
        lttng_ust_tracepoint_provider_register("lttng_ust_statedump", "start", (void (*)(void))on_session_start, NULL,
                                               "struct lttng_ust_session *, session");
    const char *recorder = secure_getenv(RECORD_SOCKET_VARIABLE);
    if (recorder)
        join_recorder(recorder);
}

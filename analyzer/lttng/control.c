#include "analyzer/lttng/control.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUEST_LIMIT_MS = 60000, DESTROY_LIMIT_MS = 5000, POLL_US = 5000 };

int control_ask(const char *home, request_fn *request, const char *session, const void *argument)
{
    int ends[2];
    int result = CONTROL_CRASHED;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return result;
    /* Ctrl-C must not cut a request short. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        if (home)
            setenv("LTTNG_HOME", home, 1);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* the library prints errors that it also returns */
        result = request(session, argument);
        _exit(write(ends[1], &result, sizeof result) < 0);
    }
    close(ends[1]);
    if (child > 0) {
        if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, REQUEST_LIMIT_MS) == 0)
            result = CONTROL_TIMEOUT;
        else if (read(ends[0], &result, sizeof result) != sizeof result)
            result = CONTROL_CRASHED;
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close(ends[0]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

const char *control_error(int result)
{
    switch (result) {
    case CONTROL_TIMEOUT:
        return "the session daemon did not answer in a minute: is it stuck?";
    case CONTROL_JAMMED:
        return "a program was killed while it wrote an event, which jammed its buffers";
    case CONTROL_CRASHED:
        return "liblttng-ctl crashed";
    default:
        return lttng_strerror(result);
    }
}

/* lttng_destroy_session() does the same, but sleeps 0.2 s at a time, and never returns from jammed buffers. */
int control_destroy(const char *session, G_GNUC_UNUSED const void *argument)
{
    int stopped = lttng_stop_tracing_no_wait(session);
    while (lttng_data_pending(session) > 0)
        g_usleep(POLL_US);
    struct lttng_destruction_handle *handle;
    enum lttng_error_code code = lttng_destroy_session_ext(session, &handle);
    if (code != LTTNG_OK)
        return -(int)code;
    if (lttng_destruction_handle_wait_for_completion(handle, DESTROY_LIMIT_MS) ==
        LTTNG_DESTRUCTION_HANDLE_STATUS_TIMEOUT)
        return CONTROL_JAMMED;
    if (lttng_destruction_handle_get_result(handle, &code) != LTTNG_DESTRUCTION_HANDLE_STATUS_OK)
        return -LTTNG_ERR_NO_SESSIOND;
    return code == LTTNG_OK ? stopped : -(int)code;
}

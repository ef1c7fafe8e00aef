/* Requests to the session daemon, through liblttng-ctl.
 *
 * That library waits for ever for a daemon that is stuck, and finds the daemon through the environment. So each request
 * runs in a child process, which has a time limit and an LTTNG_HOME of its own, and need not free anything. */
#include "analyzer/lttng/daemon.h"

#include "analyzer/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { REQUEST_LIMIT_MS = 60000, DESTROY_LIMIT_MS = 5000, POLL_US = 5000 };
enum { CONTROL_TIMEOUT = -10000, CONTROL_JAMMED = -10001, CONTROL_CRASHED = -10002 };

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
        /* If we are killed, nobody else ends it. */
        sigdelset(&all, SIGALRM);
        sigprocmask(SIG_SETMASK, &all, NULL);
        alarm(REQUEST_LIMIT_MS / 1000 + 1);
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
        process_end(child);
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

/* lttng_destroy_session() takes half a second for each session in turn, and never returns from jammed buffers. */
static int destroy_sessions(const char *prefix, G_GNUC_UNUSED const void *argument)
{
    struct lttng_session *sessions;
    int count = lttng_list_sessions(&sessions);
    int error = MIN(count, 0);
    g_autoptr(GPtrArray) handles = g_ptr_array_new();
    for (int i = 0; i < count; i++) {
        if (!g_str_has_prefix(sessions[i].name, prefix))
            continue;
        int stopped = lttng_stop_tracing_no_wait(sessions[i].name);
        while (lttng_data_pending(sessions[i].name) > 0)
            g_usleep(POLL_US);
        struct lttng_destruction_handle *handle;
        if (lttng_destroy_session_ext(sessions[i].name, &handle) == LTTNG_OK)
            g_ptr_array_add(handles, handle);
        error = error ? error : MIN(stopped, 0);
    }
    for (guint i = 0; i < handles->len; i++) {
        enum lttng_error_code code = LTTNG_ERR_NO_SESSIOND;
        if (lttng_destruction_handle_wait_for_completion(handles->pdata[i], DESTROY_LIMIT_MS) ==
            LTTNG_DESTRUCTION_HANDLE_STATUS_TIMEOUT)
            error = error ? error : CONTROL_JAMMED;
        lttng_destruction_handle_get_result(handles->pdata[i], &code);
        error = error || code == LTTNG_OK ? error : -(int)code;
    }
    return error ? error : (int)handles->len;
}

int control_end_sessions(const char *folder)
{
    return control_ask(daemon_home(folder), destroy_sessions, strrchr(folder, '/') + 1, NULL);
}

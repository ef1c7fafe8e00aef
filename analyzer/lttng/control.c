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

static int await_destruction(struct lttng_destruction_handle *handle)
{
    enum lttng_error_code code = LTTNG_ERR_NO_SESSIOND;
    if (lttng_destruction_handle_wait_for_completion(handle, DESTROY_LIMIT_MS) ==
        LTTNG_DESTRUCTION_HANDLE_STATUS_TIMEOUT)
        return CONTROL_JAMMED;
    lttng_destruction_handle_get_result(handle, &code);
    return control_result(code);
}

/* lttng_destroy_session() takes half a second for each session in turn, and never returns from jammed buffers. */
int control_destroy(G_GNUC_UNUSED const char *session, const void *argument)
{
    g_autoptr(GPtrArray) handles = g_ptr_array_new();
    int result = 0;
    for (const char *const *name = argument; *name; name++) {
        int stopped = lttng_stop_tracing_no_wait(*name);
        while (lttng_data_pending(*name) > 0)
            g_usleep(POLL_US);
        struct lttng_destruction_handle *handle;
        int destroying = control_result(lttng_destroy_session_ext(*name, &handle));
        if (!destroying)
            g_ptr_array_add(handles, handle);
        result = result < 0 ? result : stopped < 0 ? stopped : destroying;
    }
    for (guint i = 0; i < handles->len; i++) {
        int destroyed = await_destruction(handles->pdata[i]);
        result = result < 0 ? result : destroyed;
    }
    return result;
}

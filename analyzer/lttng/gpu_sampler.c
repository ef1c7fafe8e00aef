#include "analyzer/lttng/gpu_sampler.h"

#include "tracepoints/schema/events.h"

#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SILENT_US = 1000000, PATIENCE_US = 500000, POLL_US = 2000 };

/* In a process group of its own, a Ctrl-C does not end it ahead of the traced program. */
static void detach(G_GNUC_UNUSED void *user)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
}

struct gpu_sampler gpu_sampler_start(const char *home)
{
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), RECORD_SOCKET_VARIABLE);
    environment = g_environ_setenv(environment, "LTTNG_UST_WITHOUT_BADDR_STATEDUMP", "1", true);
    if (home)
        environment = g_environ_setenv(environment, "LTTNG_HOME", home, true);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    struct gpu_sampler sampler = {.started_us = g_get_monotonic_time()};
    if (self)
        g_spawn_async(NULL, (char *[]){self, "sensors", NULL}, environment,
                      G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, detach, NULL,
                      &sampler.pid, NULL);
    return sampler;
}

/* One that has written nothing may still be waiting for NVML, which can take seconds. It is not waited for. */
void gpu_sampler_stop(struct gpu_sampler *sampler)
{
    pid_t pid = sampler->pid;
    sampler->pid = 0;
    int64_t now_us = g_get_monotonic_time();
    int64_t deadline_us = now_us + (now_us - sampler->started_us < SILENT_US ? 0 : PATIENCE_US);
    for (; pid && waitpid(pid, NULL, WNOHANG) == 0; g_usleep(POLL_US)) {
        now_us = g_get_monotonic_time();
        kill(pid, now_us < deadline_us ? SIGTERM : SIGKILL);
        if (now_us > deadline_us + PATIENCE_US)
            break;
    }
}

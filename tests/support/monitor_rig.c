#include "tests/support/monitor_rig.h"

#include <arpa/inet.h>
#include <glib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_US = 100000, PATIENT_POLLS = 900 };

static struct paused monitor;
static char url[64];

static void copy_programs(void)
{
    shell_ok("cp \"$(command -v paced)\" \"$(command -v stage)\" bin");
    signal(SIGPIPE, SIG_IGN);
}

TCase *add_monitor_case(Suite *suite, const char *name)
{
    TCase *tcase = add_folder_case(suite, name);
    tcase_add_checked_fixture(tcase, prepare_private_user, NULL);
    tcase_add_checked_fixture(tcase, copy_programs, NULL);
    return tcase;
}

void monitor_start(const char *options)
{
    shell_ok(": >monitor.log");
    monitor = paused_start(
        "echo; exec $AS bin/infer-analyze monitor --dir watch --listen 127.0.0.1:0 %s >>monitor.log 2>&1", options);
    const char *said = shell_ok("until grep -o 'http://.*/' monitor.log; do grep -q '^State:.Z' /proc/%d/status && "
                                "cat monitor.log >&2 && exit 1; sleep 0.05; done",
                                monitor.pid);
    g_strlcpy(url, said, sizeof url);
    g_strchomp(url);
}

int monitor_wait(void)
{
    return paused_finish(&monitor);
}

void monitor_stop(int signal)
{
    kill(monitor.pid, signal);
    int status = monitor_wait();
    ck_assert_msg(signal == SIGKILL ? WTERMSIG(status) == SIGKILL : !status, "status %d:\n%.2000s", status,
                  shell_ok("cat monitor.log"));
}

pid_t monitor_pid(void)
{
    return monitor.pid;
}

const char *monitor_url(void)
{
    return url;
}

int monitor_connect(void)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)strtol(strrchr(url, ':') + 1, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_msg(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0,
                  "it does not serve:\n%.2000s", shell_ok("cat monitor.log"));
    return fd;
}

const char *monitor_ask(const char *request)
{
    static GString *answer;
    answer = answer ? g_string_truncate(answer, 0) : g_string_new("");
    int fd = monitor_connect();
    send(fd, request, strlen(request), MSG_NOSIGNAL); /* it may refuse before the end */
    char part[BUFSIZ];
    for (ssize_t size; (size = read(fd, part, sizeof part)) > 0;)
        g_string_append_len(answer, part, size);
    close(fd);
    return answer->str;
}

const char *monitor_get(const char *path)
{
    g_autofree char *request = g_strdup_printf("GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path);
    const char *answer = monitor_ask(request);
    ck_assert_msg(g_str_has_prefix(answer, "HTTP/1.1 200") && strstr(answer, "\r\n\r\n"), "%s: %.500s", path, answer);
    return strstr(answer, "\r\n\r\n") + 4;
}

double monitor_metric(const char *start)
{
    g_auto(GStrv) lines = g_strsplit(monitor_get("/metrics"), "\n", -1);
    double sum = 0;
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, start))
            sum += strtod(strrchr(*line, ' '), NULL);
    return sum;
}

double monitor_await(const char *start, double least)
{
    for (int polls = 0;; polls++) {
        double sum = monitor_metric(start);
        if (sum >= least)
            return sum;
        ck_assert_msg(polls < PATIENT_POLLS, "%s stays at %g, below %g:\n%.2000s", start, sum, least,
                      shell_ok("cat monitor.log"));
        g_usleep(POLL_US);
    }
}

long long paced_tell(struct paused *paced, const char *line)
{
    fputs(line, paced->to);
    paused_resume(paced);
    return strtoll(paced->line, NULL, 10);
}

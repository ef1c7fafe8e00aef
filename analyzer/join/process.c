/* Asks this host whether a context's process still runs. */
#include "analyzer/join/state.h"

#include <time.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, counted from the one after the name, and the kernel's flags of a dying process. */
enum { FLAGS_AT = 6, START_AT = 19, DYING = 0x4 | 0x200 | 0x400 };

/* A trace's dates drift a little from the host's. */
enum { SLACK_SECONDS = 2 };

static bool read_proc(int32_t pid, const char *name, char **text, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return g_file_get_contents(path, text, size, NULL);
}

/* A process id is used again, so the name and the start must fit too. */
bool process_is_alive(const struct context_summary *context, uint64_t seen_ns)
{
    if (!context->described || strcmp(context->host, g_get_host_name()) != 0)
        return false;
    size_t size = 0;
    g_autofree char *stat = NULL;
    g_autofree char *command = NULL;
    const char *program = context->event.program;
    if (!read_proc(context->event.pid, "stat", &stat, NULL) ||
        !read_proc(context->event.pid, "cmdline", &command, &size) || !strrchr(stat, ')') ||
        !memmem(command, size, program, strcspn(program, "?")))
        return false;
    g_auto(GStrv) fields = g_strsplit(strrchr(stat, ')') + 2, " ", -1);
    struct timespec uptime;
    if (g_strv_length(fields) <= START_AT || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return false;
    double age = (double)uptime.tv_sec - g_ascii_strtod(fields[START_AT], NULL) / (double)sysconf(_SC_CLK_TCK);
    return !(g_ascii_strtoull(fields[FLAGS_AT], NULL, 10) & DYING) &&
           (double)time(NULL) - age <= (double)seen_ns / 1e9 + SLACK_SECONDS;
}

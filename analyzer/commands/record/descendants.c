/* Lists the live processes below this one, from /proc. */
#include "analyzer/commands/record/record.h"

#include <unistd.h>

/* The fields of /proc/PID/stat that follow the name, which may hold any character. */
enum { STATE = 0, PARENT = 1, GROUP = 2, THREADS = 17, IGNORED_SIGNALS = 30 };

static bool read_process(const char *pid, struct descendant *process)
{
    g_autofree char *path = g_build_filename("/proc", pid, "stat", NULL);
    g_autofree char *text = NULL;
    char *end = g_ascii_isdigit(*pid) && g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    if (!end)
        return false;
    *end = '\0';
    g_auto(GStrv) fields = g_strsplit(end + 2, " ", 0);
    /* A process whose main thread has ended is a zombie too. */
    if (g_strv_length(fields) <= IGNORED_SIGNALS || (*fields[STATE] == 'Z' && strcmp(fields[THREADS], "1") == 0))
        return false;
    *process =
        (struct descendant){(pid_t)strtol(pid, NULL, 10), (pid_t)strtol(fields[PARENT], NULL, 10),
                            (pid_t)strtol(fields[GROUP], NULL, 10), strtoull(fields[IGNORED_SIGNALS], NULL, 10), ""};
    g_strlcpy(process->name, text + strcspn(text, "(") + 1, sizeof process->name);
    return true;
}

GArray *descendants_list(const struct workspace *workspace)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct descendant));
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    pid_t daemon = daemon_pid(workspace->path);
    struct descendant process;
    for (const char *name; proc && (name = g_dir_read_name(proc));)
        if (read_process(name, &process) && process.pid != daemon && process.pid != workspace->guard &&
            process.pid != workspace->sampler.pid)
            g_array_append_val(all, process);
    GArray *found = g_array_new(false, false, sizeof(struct descendant));
    for (guint next = 0; next <= found->len; next++) {
        pid_t parent = next ? g_array_index(found, struct descendant, next - 1).pid : getpid();
        for (guint i = 0; i < all->len; i++)
            if (g_array_index(all, struct descendant, i).parent == parent)
                g_array_append_val(found, g_array_index(all, struct descendant, i));
    }
    return found;
}

/* A link in the folder names the watchdog that is on duty, and its date is the owner's sign of life. Neither needs room
 * on a full disk. */
#include "analyzer/lttng/watchdog.h"

#include "analyzer/base/process.h"
#include "analyzer/lttng/daemon.h"
#include "analyzer/lttng/folders.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINK "watchdog"

enum { LOOK_US = 500000, PATIENT_LOOKS = 6, LOOKS_PER_ASKING = 20, CHUNKS = 16 };

enum order { ORDER_NOTHING, ORDER_ROTATE, ORDER_STOP };

/* Returns how many sessions trace still. */
static int give_order(const char *prefix, const void *argument)
{
    enum order order = *(const enum order *)argument;
    struct lttng_session *sessions;
    int count = lttng_list_sessions(&sessions);
    int tracing = 0;
    for (int i = 0; i < count; i++) {
        if (!g_str_has_prefix(sessions[i].name, prefix) || !sessions[i].enabled)
            continue;
        if (order == ORDER_ROTATE)
            lttng_rotate_session(sessions[i].name, NULL, &(struct lttng_rotation_handle *){NULL});
        tracing += order != ORDER_STOP || lttng_stop_tracing_no_wait(sessions[i].name) < 0;
    }
    return tracing;
}

static bool is_on_duty(const char *link, struct timespec *fed)
{
    g_autofree char *pid = g_file_read_link(link, NULL);
    struct stat status;
    if (!pid || strtol(pid, NULL, 10) != getpid() || lstat(link, &status) != 0)
        return false;
    *fed = status.st_mtim;
    return true;
}

static _Noreturn void keep_watch(const struct watchdog *watchdog, const char *link)
{
    process_detach("infer-watchdog");
    /* Whoever shuts the host down may end it. */
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &term, NULL);
    struct timespec fed = {0};
    uint64_t rotated_at = 0;
    for (unsigned hungry = 0;; hungry++) {
        g_usleep(LOOK_US);
        struct timespec before = fed;
        if (!is_on_duty(link, &fed) && hungry)
            break;
        if (fed.tv_sec != before.tv_sec || fed.tv_nsec != before.tv_nsec)
            hungry = rotated_at = 0;
        if (hungry < PATIENT_LOOKS)
            continue;
        uint64_t bytes = folder_bytes(watchdog->folder);
        enum order order = bytes > watchdog->most_bytes                         ? ORDER_STOP
                           : bytes > rotated_at + watchdog->most_bytes / CHUNKS ? ORDER_ROTATE
                                                                                : ORDER_NOTHING;
        rotated_at = order ? bytes : rotated_at;
        if ((order || hungry % LOOKS_PER_ASKING == 0) &&
            !control_ask(NULL, give_order, strrchr(watchdog->folder, '/') + 1, &order))
            break;
    }
    _exit(EXIT_SUCCESS);
}

void watchdog_feed(struct watchdog *watchdog)
{
    g_autofree char *link = g_build_filename(watchdog->folder, LINK, NULL);
    if (watchdog->pid > 0 && !waitpid(watchdog->pid, NULL, WNOHANG)) {
        utimensat(AT_FDCWD, link, NULL, AT_SYMLINK_NOFOLLOW);
        return;
    }
    watchdog->pid = fork();
    if (!watchdog->pid)
        keep_watch(watchdog, link);
    g_autofree char *pid = g_strdup_printf("%d", watchdog->pid);
    g_autofree char *next = g_strconcat(link, ".new", NULL);
    unlink(next);
    if (watchdog->pid > 0 && symlink(pid, next) == 0)
        rename(next, link);
}

void watchdog_stop(struct watchdog *watchdog)
{
    process_end(watchdog->pid);
    watchdog->pid = 0;
}

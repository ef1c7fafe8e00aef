/* Opens the monitor's folder, and runs its loop. */
#include "analyzer/base/message.h"
#include "analyzer/lttng/folders.h"
#include "analyzer/monitor/server.h"
#include "analyzer/monitor/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define POLL_NS (SECOND_NS / 5)
/* A commit rewrites the open interval, so one for each chunk would wear a disk out. */
#define COMMIT_NS (10 * SECOND_NS)
#define REPEAT_WARNING_NS (600 * SECOND_NS)

enum { LOCK_TRIES = 100, LOCK_PAUSE_US = 50000, OPS_PER_SOURCE = 16, OPS_MIN = 256 };

void monitor_warn(struct monitor *monitor, const char *text)
{
    struct notice *notice = &monitor->notice;
    if (g_strcmp0(text, notice->text) == 0 && real_ns() - notice->time_ns < REPEAT_WARNING_NS)
        return;
    say("%s", text);
    g_free(notice->text);
    *notice = (struct notice){g_strdup(text), real_ns()};
}

void monitor_count_outage(struct monitor *monitor, const char *why)
{
    monitor_warn(monitor, why);
    metrics_add(monitor->metrics, METRIC_OUTAGES, "", 1);
    metrics_set(monitor->metrics, METRIC_COMPLETE, "", 0);
    history_count_outage(monitor->history, why, real_ns());
}

/* The loop waits for these. They are ignored as well as blocked, so that the reader does not give up a chunk for them:
 * Linux keeps a blocked signal pending all the same. */
static sigset_t hold_signals(void)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < LENGTH_OF(ending); i++) {
        /* Under nohup, a hang-up must not end us. */
        if (signal(ending[i], SIG_IGN) != SIG_IGN || ending[i] != SIGHUP)
            sigaddset(&held, ending[i]);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t blocked = held;
    sigaddset(&blocked, SIGUSR1); /* from a daemon that we start */
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return held;
}

/* The lock is held until we exit. The children of a monitor that was just killed may hold it a little longer. */
static bool claim_folder(struct monitor *monitor)
{
    const char *dir = monitor->options->dir;
    monitor->dir = g_mkdir_with_parents(dir, 0777) == 0 ? realpath(dir, NULL) : NULL;
    int lock = monitor->dir && access(dir, W_OK) == 0 ? open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0)
        return FAILED("cannot write to %s: %s", dir, strerror(errno));
    for (int tries = 1; flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
        if (tries == LOCK_TRIES)
            return FAILED("%s is in use by another monitor", dir);
        g_usleep(LOCK_PAUSE_US);
    }
    const char *relay = monitor->options->relay;
    g_autofree char *followed = relay ? realpath(relay, NULL) : NULL;
    if (relay && (!followed || access(followed, R_OK | X_OK) != 0))
        return FAILED("cannot read %s: %s", relay, strerror(errno));
    monitor->root = relay ? g_strdup(followed) : g_build_filename(monitor->dir, "lttng", NULL);
    return true;
}

/* The reader's scratch folders go here, where a kill leaves none for good. */
static void claim_scratch(const char *dir)
{
    g_autofree char *scratch = g_build_filename(dir, ".infer-scratch", NULL);
    folder_remove(scratch);
    if (g_mkdir_with_parents(scratch, S_IRWXU) == 0)
        setenv("TMPDIR", scratch, true);
}

char *monitor_print(struct monitor *monitor, void (*print)(FILE *out, struct monitor *monitor))
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    need_memory(out);
    print(out, monitor);
    need_memory(!ferror(out) && fclose(out) == 0);
    return text;
}

static void print_metrics(FILE *out, struct monitor *monitor)
{
    if (monitor->otlp) {
        struct otlp_counts spans = otlp_counts(monitor->otlp);
        metrics_set(monitor->metrics, METRIC_SPANS, "result=\"sent\"", spans.sent);
        metrics_set(monitor->metrics, METRIC_SPANS, "result=\"dropped\"", spans.dropped);
    }
    metrics_print(monitor->metrics, FORMAT_PROMETHEUS, out);
}

static bool publish(struct monitor *monitor, struct server *server)
{
    past_refresh(monitor);
    g_autofree char *page = monitor_print(monitor, page_draw);
    g_autofree char *metrics = monitor_print(monitor, print_metrics);
    return server_publish(server, page, metrics, monitor->fresh_ns);
}

/* False where a helper process has ended. */
static bool watch(struct monitor *monitor, struct server *server, const sigset_t *ending)
{
    bool has_session = !monitor->options->relay;
    uint64_t committed_ns = monotonic_ns();
    uint64_t published_ns = committed_ns;
    bool changed = false;
    bool more = false;
    do {
        changed |= feeds_read(monitor, SECOND_NS, &more) > 0;
        if (monitor->otlp && !otlp_tend(monitor->otlp))
            return false;
        if (has_session && !more)
            tracing_tend(monitor);
        uint64_t now = monotonic_ns();
        if (now - committed_ns >= min_u64(monitor->options->interval_ns, COMMIT_NS) ||
            monitor->uncommitted_bytes > monitor->options->keep_bytes / 16) {
            feeds_commit(monitor, false);
            if (has_session)
                standing_tidy(&monitor->tracing.session);
            committed_ns = now;
        }
        if (now - published_ns >= (changed ? PERIOD_NS / 4 : 2 * PERIOD_NS)) {
            captures_tend(&monitor->captures, real_ns());
            if (!publish(monitor, server))
                return false;
            published_ns = now;
            changed = false;
        }
    } while (sigtimedwait(ending, NULL, &(struct timespec){.tv_nsec = more ? 0 : POLL_NS}) < 0);
    return true;
}

/* A relay's sessions go on, so there the next monitor takes up where this one stops. */
static bool finish(struct monitor *monitor)
{
    if (monitor->options->relay)
        return feeds_commit(monitor, false);
    g_autofree char *sessions = g_strdup(monitor->tracing.session.workspace.path);
    g_autofree char *definitions = g_build_filename(monitor->dir, "definitions", strrchr(sessions, '/'), NULL);
    tracing_stop(monitor);
    feeds_read(monitor, UINT64_MAX, &(bool){false});
    feeds_finish(monitor);
    if (!feeds_commit(monitor, true))
        return false;
    folder_remove(sessions);
    folder_remove(definitions);
    return true;
}

/* Half of the room is the history's, a quarter the captures', and a quarter for chunks while no monitor runs. */
static bool run(struct monitor *monitor, const sigset_t *ending)
{
    const struct monitor_options *options = monitor->options;
    g_autofree char *captures = g_build_filename(monitor->dir, "captures", NULL);
    struct server *server = server_open(options->listen, captures);
    struct history_limits limits = {options->interval_ns, options->keep_bytes / 2, options->keep_ns};
    monitor->history = server ? history_open(monitor->dir, limits) : NULL;
    bool ok = monitor->history;
    if (ok) {
        history_forget_missing_chunks(monitor->history, monitor->root);
        claim_scratch(monitor->dir);
        captures_open(&monitor->captures, captures, options->keep_bytes / 4, options->keep_ns);
        ok = (options->relay || tracing_start(monitor, options->keep_bytes / 4)) && publish(monitor, server);
        if (ok) {
            say("serving %s", server_url(server));
            ok = watch(monitor, server, ending);
        }
        ok = finish(monitor) && ok;
        g_hash_table_remove_all(monitor->feeds);
        captures_close(&monitor->captures);
        history_close(monitor->history);
    }
    if (server)
        server_close(server);
    return ok;
}

static int compare_texts(const void *a, const void *b, G_GNUC_UNUSED void *user)
{
    return strcmp(a, b);
}

bool monitor_run(const struct monitor_options *options)
{
    sigset_t ending = hold_signals();
    struct monitor monitor = {
        options,
        .feeds = feeds_new(),
        .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .metrics = metrics_create(max_u64(OPS_MIN, figure_mul(options->most_sources, OPS_PER_SOURCE)), true),
        .cards = g_tree_new_full(compare_texts, NULL, g_free, g_free),
        .fresh_ns = real_ns(),
    };
    monitor.to_sources = sources_start(&monitor.sources, options->most_sources, options->relay);
    metrics_set(monitor.metrics, METRIC_COMPLETE, "", 1);
    for (enum metric metric = METRIC_OUTAGES; metric <= METRIC_FAILED_COMMITS; metric++)
        metrics_add(monitor.metrics, metric, "", 0);
    monitor.otlp = options->otlp ? otlp_start(options->otlp) : NULL;
    bool ok = (monitor.otlp || !options->otlp) && claim_folder(&monitor) && run(&monitor, &ending);
    otlp_stop(monitor.otlp);
    sources_clear(&monitor.sources);
    metrics_free(monitor.metrics);
    g_hash_table_unref(monitor.feeds);
    g_hash_table_unref(monitor.seen);
    g_tree_unref(monitor.cards);
    free(monitor.past.charts);
    free(monitor.past.changes);
    g_free(monitor.notice.text);
    g_free(monitor.root);
    free(monitor.dir);
    return ok;
}

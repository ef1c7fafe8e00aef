/* infer-analyze top: a session that is rotated for each frame, and one join that is fed all its chunks. */
#include "analyzer/output/top.h"
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/join/join.h"
#include "analyzer/lttng/folders.h"
#include "analyzer/lttng/session.h"
#include "analyzer/monitor/chunks.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <unistd.h>

enum { PERIOD_MS = 1000, WAKE_MS = 100, PLAIN_ROWS = 10 };

static volatile sig_atomic_t stopping;
static uint64_t frame_count; /* 0 for no end */

struct watched {
    pid_t pid;
    int fd; /* its pidfd, or -1 */
};

struct top {
    struct workspace workspace;
    struct session session;
    LIST(struct watched) watched;
    struct selection *selection;
    struct join *join;
    struct activity activity; /* these two are of the latest interval */
    struct diagnostics diagnostics;
    uint64_t rotated_ns;
    uint64_t frames;
    bool has_screen; /* or else frames are printed one after another */
};

static void stop(G_GNUC_UNUSED int number)
{
    stopping = true;
}

/* A closed pipe ends the view as a signal does, so the session is always removed. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART}, NULL);
    signal(SIGCHLD, SIG_DFL);
    sigset_t ready;
    sigemptyset(&ready);
    sigaddset(&ready, SIGUSR1); /* from a daemon that we start */
    sigprocmask(SIG_SETMASK, &ready, NULL);
}

static uint64_t now_ns(void)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

/* With no pids, every program is traced. */
static bool start_session(struct top *top, char *const *pids)
{
    for (char *const *text = pids; *text; text++) {
        pid_t pid = (pid_t)strtol(*text, NULL, 10);
        if (kill(pid, 0) != 0 && errno == ESRCH)
            return FAILED("there is no process %s", *text);
        need_memory(LIST_APPEND(top->watched, ((struct watched){pid, pidfd_open(pid, 0)})));
    }
    bool ok = workspace_open(&top->workspace, "top", NULL) &&
              session_start(&top->session, &top->workspace, top->workspace.output, *pids ? SESSION_TRACKED_ONLY : 0);
    for (size_t i = 0; ok && i < top->watched.count; i++)
        ok = session_track(&top->session, top->watched.items[i].pid);
    return ok;
}

/* LTTng would go on to trace whoever gets that pid next. */
static bool untrack_ended(struct top *top)
{
    bool ok = true;
    for (size_t i = 0; i < top->watched.count; i++) {
        struct watched *process = &top->watched.items[i];
        if (poll(&(struct pollfd){process->fd, POLLIN, 0}, 1, 0) > 0) {
            ok &= session_untrack(&top->session, process->pid);
            close(process->fd);
            process->fd = -1;
        }
    }
    return ok;
}

/* It looks at the keys at least once, also when a refresh takes longer than the period. */
static void wait_for_frame(const struct top *top)
{
    for (uint64_t waited_ms = 0; !stopping && waited_ms < PERIOD_MS;) {
        waited_ms = min_u64((now_ns() - top->rotated_ns) / 1000000, PERIOD_MS);
        int ms = (int)min_u64(PERIOD_MS - waited_ms, WAKE_MS);
        if (!top->has_screen)
            poll(NULL, 0, ms);
        else if (!screen_wait(ms, top->frames ? &top->activity : NULL, &top->diagnostics))
            stopping = true;
    }
}

static bool read_chunk(struct top *top)
{
    g_autofree char *chunks = g_build_filename(top->workspace.output, "archives", NULL);
    activity_next(&top->activity);
    diagnostics_clear(&top->diagnostics);
    top->rotated_ns = now_ns();
    bool ok = untrack_ended(top) && session_rotate(&top->session) &&
              chunk_read(chunks, join_sink(top->join), top->selection, &top->diagnostics) &&
              join_flush(top->join, (uint64_t)g_get_real_time() * 1000);
    activity_finish(&top->activity, top->rotated_ns);
    folder_remove(chunks);
    return ok;
}

static bool show_frame(const struct top *top)
{
    if (top->has_screen) {
        screen_draw(&top->activity, &top->diagnostics);
        return true;
    }
    if (top->frames)
        putchar('\n');
    frame_print(&top->activity, &top->diagnostics, stdout, (struct frame_size){TERMINAL_COLUMNS, SIZE_MAX, PLAIN_ROWS});
    return flush_output();
}

static bool watch(struct top *top, enum grouping by)
{
    struct subscriber subscribers[2];
    top->rotated_ns = now_ns();
    activity_start(&top->activity, by, top->rotated_ns, subscribers);
    top->join = join_create(top->selection, &top->diagnostics);
    for (size_t i = 0; i < LENGTH_OF(subscribers); i++)
        join_subscribe(top->join, subscribers[i]);
    top->has_screen = screen_open();
    if (top->has_screen)
        screen_draw(NULL, NULL);
    else if (!frame_count)
        say("there is no terminal to draw on, so a frame is printed each second, until Ctrl-C or --count");
    bool ok = true;
    for (; ok && !stopping && (!frame_count || top->frames < frame_count); top->frames++) {
        wait_for_frame(top);
        if (!stopping) /* a signal also makes the reader give up, which is no failure */
            ok = read_chunk(top) ? show_frame(top) : stopping;
    }
    if (top->has_screen)
        screen_close();
    join_free(top->join);
    activity_clear(&top->activity);
    diagnostics_clear(&top->diagnostics);
    return ok;
}

static int run(struct options *options)
{
    struct top top = {.selection = &options->selection};
    catch_signals();
    bool ok = start_session(&top, options->operands) && watch(&top, options->by);
    ok = sessions_end(&top.workspace) && ok;
    workspace_close(&top.workspace);
    free(top.watched.items);
    return exit_status(ok);
}

static bool check(const struct options *options)
{
    uint64_t pid;
    for (char *const *text = options->operands; *text; text++)
        if (!read_number(*text, &pid) || !pid || pid > INT32_MAX)
            return FAILED("top takes process ids, not '%s'", *text);
    return true;
}

static const struct option_spec own_options[] = {
    {"count", "N", "stop after N refreshes", parse_count, .variable = &frame_count},
    {0},
};

const struct command top_command = {
    .name = "top",
    .line = "watch running programs, second by second",
    .usage = "[OPTION]... [PID]...",
    .help = "Watch every running program, or only each PID, second by second. q quits.\n"
            "Example: infer-analyze top --by op\n",
    .options = {own_options, by_option, phase_option},
    .check = check,
    .run = run,
};

/* infer-analyze top: the screen, the keys and the signals. */
#include "analyzer/output/top.h"
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/live.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PERIOD_NS = 1000000000, PLAIN_ROWS = 10, NARROWEST = 40, WAKE_MS = 100 };

static volatile sig_atomic_t stopping;
static uint64_t frame_count; /* 0 for no end */

struct view {
    SCREEN *screen; /* NULL where frames are printed one after another */
    int saved_stderr;
    bool has_frame;
};

static void stop(int number)
{
    (void)number;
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
    sigprocmask(SIG_BLOCK, &ready, NULL);
}

/* What is said meanwhile would vanish with the screen, so it is held in a file. */
static void open_screen(struct view *view)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO) || !terminal || strcmp(terminal, "dumb") == 0)
        return;
    setlocale(LC_CTYPE, "");
    view->screen = newterm(NULL, stdout, stdin);
    if (!view->screen)
        return;
    cbreak();
    noecho();
    curs_set(0);
    nodelay(stdscr, TRUE);
    int held = isatty(STDERR_FILENO) ? memfd_create("messages", MFD_CLOEXEC) : -1;
    if (held < 0)
        return;
    view->saved_stderr = dup(STDERR_FILENO);
    if (view->saved_stderr >= 0)
        dup2(held, STDERR_FILENO);
    close(held);
}

static void close_screen(struct view *view)
{
    if (!view->screen)
        return;
    endwin();
    delscreen(view->screen);
    if (view->saved_stderr < 0)
        return;
    char text[PAGE_LINE_MAX];
    lseek(STDERR_FILENO, 0, SEEK_SET);
    for (ssize_t length; (length = read(STDERR_FILENO, text, sizeof text)) > 0;)
        dprintf(view->saved_stderr, "%.*s", (int)length, text);
    dup2(view->saved_stderr, STDERR_FILENO);
    close(view->saved_stderr);
}

/* The contexts take at most a third of the screen, so that the ops stay on it. */
static void draw(const struct view *view, const struct live *live)
{
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    need_memory(out);
    if (view->has_frame)
        frame_print(&live->activity, &live->diagnostics, out,
                    (struct frame_size){(size_t)MAX(COLS, NARROWEST), (size_t)MAX(LINES / 3 - 2, 1), (size_t)LINES});
    need_memory(fclose(out) == 0);
    erase();
    const char *line = view->has_frame ? text : "listening...";
    for (int row = 0; *line && row < LINES - 1; row++) {
        int length = (int)strcspn(line, "\n");
        attrset(row ? A_NORMAL : A_BOLD);
        move(row, 0);
        clrtobot(); /* of what the line above spilled */
        addnstr(line, length);
        line += length + (line[length] == '\n');
    }
    attrset(A_REVERSE);
    mvaddstr(LINES - 1, 0, " q quits ");
    attrset(A_NORMAL);
    refresh();
}

static bool show(struct view *view, const struct live *live)
{
    bool first = !view->has_frame;
    view->has_frame = true;
    if (view->screen) {
        draw(view, live);
        return true;
    }
    if (!first)
        putchar('\n');
    frame_print(&live->activity, &live->diagnostics, stdout,
                (struct frame_size){TERMINAL_COLUMNS, SIZE_MAX, PLAIN_ROWS});
    if (fflush(stdout) == 0)
        return true;
    clearerr(stdout); /* by the time that main() looked, errno would be another's */
    stopping = true;
    return errno == EPIPE || FAILED("cannot write the output: %s", strerror(errno));
}

/* It looks at the keys at least once, also when a refresh takes longer than the period. */
static void wait_for_frame(const struct view *view, const struct live *live)
{
    for (uint64_t waited = 0; !stopping && waited < PERIOD_NS;) {
        waited = min_u64(live_now_ns() - live->rotated_ns, PERIOD_NS);
        struct pollfd keys = {view->screen ? STDIN_FILENO : -1, POLLIN, 0};
        poll(&keys, 1, (int)min_u64((PERIOD_NS - waited + 999999) / 1000000, WAKE_MS));
        int key = view->screen ? getch() : ERR;
        if (key == 'q' || key == 'Q' || (keys.revents & (POLLHUP | POLLERR)))
            stopping = true;
        if (key == KEY_RESIZE)
            draw(view, live);
    }
}

static bool watch(struct live *live)
{
    struct view view = {.saved_stderr = -1};
    open_screen(&view);
    if (!view.screen && !frame_count)
        say("there is no terminal to draw on, so a frame is printed each second, until Ctrl-C or --count");
    if (view.screen)
        draw(&view, live);
    bool ok = true;
    for (uint64_t frame = 0; ok && !stopping && (!frame_count || frame < frame_count); frame++) {
        wait_for_frame(&view, live);
        if (!stopping) /* a signal also makes the reader give up, which is no failure */
            ok = live_refresh(live) ? show(&view, live) : stopping;
    }
    close_screen(&view);
    return ok;
}

static int run(struct options *options)
{
    struct live live;
    catch_signals();
    bool ok = live_open(&live, options->operands, options->by, options->selection.phases) && watch(&live);
    return exit_status(live_close(&live) && ok);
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

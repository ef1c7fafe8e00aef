/* Shows the frames of `top` on a terminal, and reads its keys. */
#include "analyzer/base/message.h"
#include "analyzer/output/top.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NARROWEST = 40 };

static SCREEN *screen;
static int saved_stderr = -1;

/* What is said meanwhile would vanish with the screen, so it is held in a file. */
bool screen_open(void)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO) || !terminal || strcmp(terminal, "dumb") == 0)
        return false;
    setlocale(LC_CTYPE, "");
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return false;
    cbreak();
    noecho();
    curs_set(0);
    nodelay(stdscr, TRUE);
    int held = isatty(STDERR_FILENO) ? memfd_create("messages", MFD_CLOEXEC) : -1;
    if (held >= 0) {
        saved_stderr = dup(STDERR_FILENO);
        if (saved_stderr >= 0)
            dup2(held, STDERR_FILENO);
        close(held);
    }
    return true;
}

void screen_close(void)
{
    endwin();
    delscreen(screen);
    if (saved_stderr < 0)
        return;
    char text[PAGE_LINE_MAX];
    lseek(STDERR_FILENO, 0, SEEK_SET);
    for (ssize_t length; (length = read(STDERR_FILENO, text, sizeof text)) > 0;)
        dprintf(saved_stderr, "%.*s", (int)length, text);
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);
}

/* The contexts take at most a third of the screen, so that the ops stay on it. */
void screen_draw(const struct activity *activity, const struct diagnostics *diagnostics)
{
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    need_memory(out);
    if (activity)
        frame_print(activity, diagnostics, out,
                    (struct frame_size){(size_t)MAX(COLS, NARROWEST), (size_t)MAX(LINES / 3 - 2, 1), (size_t)LINES});
    need_memory(fclose(out) == 0);
    erase();
    const char *line = activity ? text : "listening...";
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

bool screen_wait(int ms, const struct activity *activity, const struct diagnostics *diagnostics)
{
    struct pollfd keys = {STDIN_FILENO, POLLIN, 0};
    poll(&keys, 1, ms);
    int key = getch();
    if (key == KEY_RESIZE)
        screen_draw(activity, diagnostics);
    return key != 'q' && key != 'Q' && !(keys.revents & (POLLHUP | POLLERR));
}

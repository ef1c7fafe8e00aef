/* `infer-analyze top`, on real sessions and terminals. */
#include "tests/support/trace_rig.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* So that a scratch folder that is left behind shows. */
#define ANALYZE "TMPDIR=$PWD exec infer-analyze"

/* Also fails at a frame that admits to loss. */
static void read_until(FILE *from, const char *part)
{
    char seen[256] = "";
    for (size_t length = 0; !strstr(seen, part);) {
        int next = fgetc(from);
        ck_assert_msg(next != EOF, "it ended before '%s', after: %s", part, seen);
        if (length == sizeof seen - 1)
            memmove(seen, seen + 1, length--);
        seen[length++] = (char)(next ? next : ' ');
        ck_assert_msg(!strstr(seen, "incomplete"), "it says: %s", seen);
    }
}

static void assert_top_cleans_up(struct paused *top)
{
    ck_assert_int_eq(paused_finish(top), 0);
    ck_assert_int_ne(shell("lttng --no-sessiond --mi=xml list | grep '>infer-top-%d-'", top->pid)->status, 0);
    ck_assert_str_eq(shell_ok("ls"), "");
}

START_TEST(top_prints_frames_where_there_is_no_terminal)
{
    struct paused workload = paused_start("exec workload cpu 1 pause decode=3 pause prefill=2 pause decode=1 pause");
    struct paused top = paused_start(ANALYZE " top %s 2>/dev/null", workload.line);
    ASSERT_HAS(top.line, "no run has ended");
    shell_ok("lttng --mi=xml list | grep '>infer-top-%d-'", top.pid);
    paused_resume(&workload);
    read_until(top.from, "tokens/s decode");
    read_until(top.from, "workload  toy");
    paused_resume(&workload);
    read_until(top.from, "  prefill  ");
    paused_resume(&workload); /* this chunk has no definition */
    read_until(top.from, "tokens/s decode");
    read_until(top.from, "  decode  ");
    kill(top.pid, SIGTERM);
    assert_top_cleans_up(&top);
    paused_finish(&workload);
}
END_TEST

START_TEST(top_ends_when_its_reader_does)
{
    ck_assert_str_eq(shell("TMPDIR=$PWD infer-analyze top --count 100 %d | true", getpid())->err, "");
    ck_assert_str_eq(shell_ok("ls"), "");
}
END_TEST

START_TEST(top_leaves_its_terminal_on_q_and_on_ctrl_c)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ck_assert(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    const char *name = ptsname(master);
    int slave = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct paused top =
        paused_start("echo; TERM=xterm TMPDIR=$PWD exec setsid -c infer-analyze top %d <%s >%s", getpid(), name, name);
    FILE *screen = fdopen(master, "r");
    read_until(screen, "q quits");
    ck_assert_int_eq(write(master, _i ? "\003" : "q", 1), 1);
    read_until(screen, "\033[?1049l"); /* back to the ordinary screen */
    assert_top_cleans_up(&top);
    fclose(screen);
    close(slave);
}
END_TEST

START_TEST(a_long_run_is_shown_as_work_and_at_its_true_rate)
{
    struct paused workload = paused_start("exec workload cpu 1 pause hold pause");
    struct paused top = paused_start(ANALYZE " top --count 15 %s 2>/dev/null", workload.line);
    paused_resume(&workload);
    for (int frames = 0; frames < 3; frames++) {
        read_until(top.from, "busy: a run has been going for");
        read_until(top.from, "workload  toy");
    }
    paused_resume(&workload);
    read_until(top.from, "UTC  0."); /* one token in over two seconds */
    kill(top.pid, SIGTERM);
    assert_top_cleans_up(&top);
    paused_finish(&workload);
}
END_TEST

START_TEST(a_killed_program_is_not_shown_as_busy)
{
    struct paused workload = paused_start("exec workload cpu 1 pause hold");
    struct paused top = paused_start(ANALYZE " top --count 12 %s 2>/dev/null", workload.line);
    paused_resume(&workload);
    read_until(top.from, "busy: a run");
    kill(workload.pid, SIGKILL);
    paused_finish(&workload);
    read_until(top.from, "no run has ended");
    kill(top.pid, SIGTERM);
    assert_top_cleans_up(&top);
}
END_TEST

START_TEST(many_contexts_leave_room_for_the_ops)
{
    struct paused workload = paused_start("exec workload cpu 1 pause $(seq -f 'context=m%%g decode=1' 99) pause");
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ck_assert(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    const char *name = ptsname(master);
    struct paused top = paused_start("echo; LINES=24 COLUMNS=120 TERM=xterm TMPDIR=$PWD exec setsid -c "
                                     "infer-analyze top --count 5 %s <%s >%s",
                                     workload.line, name, name);
    FILE *screen = fdopen(master, "r");
    read_until(screen, "q quits");
    paused_resume(&workload);
    read_until(screen, "less busy");
    read_until(screen, "MUL_MAT");
    ck_assert_int_eq(write(master, "q", 1), 1);
    assert_top_cleans_up(&top);
    fclose(screen);
    paused_finish(&workload);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("top");
    TCase *tcase = add_daemon_case(suite, "top");
    tcase_add_test(tcase, top_prints_frames_where_there_is_no_terminal);
    tcase_add_test(tcase, top_ends_when_its_reader_does);
    tcase_add_loop_test(tcase, top_leaves_its_terminal_on_q_and_on_ctrl_c, 0, 2);
    tcase_add_test(tcase, a_long_run_is_shown_as_work_and_at_its_true_rate);
    tcase_add_test(tcase, a_killed_program_is_not_shown_as_busy);
    tcase_add_test(tcase, many_contexts_leave_room_for_the_ops);
    return suite;
}

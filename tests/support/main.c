#include "tests/support/main.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HANG_SECONDS = 600 };

static bool one_process;
static bool (*finish)(void);

Suite *suite_in_one_process(const char *name)
{
    const char *forks = getenv("CK_FORK");
    one_process = !forks || strcmp(forks, "no") == 0;
    return suite_create(name);
}

bool tests_share_a_process(void)
{
    return one_process;
}

void after_all_tests(bool (*function)(void))
{
    finish = function;
}

static void say(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        return;
}

static void name_the_test(int signal)
{
    say(signal == SIGALRM ? "the suite hung in " : "the suite crashed in ");
    say(tcase_name());
    say("; CK_FORK=yes gives each test a process of its own\n");
    raise(signal);
}

/* Check sees a hang or a crash only in a test that it has forked. A sanitizer's handlers stay: they print the stack. */
static void watch_test(void)
{
    static const int signals[] = {SIGALRM, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction old, own = {.sa_handler = name_the_test, .sa_flags = (int)SA_RESETHAND};
        if (sigaction(signals[i], NULL, &old) == 0 && (old.sa_handler == SIG_DFL || signals[i] == SIGALRM))
            sigaction(signals[i], &own, NULL);
    }
    alarm(HANG_SECONDS);
}

TCase *add_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, HANG_SECONDS);
    if (one_process && !getenv("CK_FORK")) /* CK_FORK=no is for a debugger, which may take its time */
        tcase_add_checked_fixture(tcase, watch_test, NULL);
    suite_add_tcase(suite, tcase);
    return tcase;
}

void report_skip(const char *test, const char *reason)
{
    printf("SKIP %s: %s\n", test, reason);
    fflush(stdout);
}

int main(void)
{
    SRunner *runner = srunner_create(test_suite());
    if (one_process)
        srunner_set_fork_status(runner, CK_NOFORK);
#ifdef __SANITIZE_THREAD__
    srunner_set_fork_status(runner, CK_NOFORK); /* TSan cannot follow a fork while LTTng's threads run */
#endif
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    fflush(stdout); /* LeakSanitizer would end the program without that */
    return (!finish || finish()) && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}

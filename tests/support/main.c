#include "tests/support/main.h"

#include <stdio.h>
#include <stdlib.h>

enum { HANG_SECONDS = 600 };

TCase *add_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, HANG_SECONDS);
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
#ifdef __SANITIZE_THREAD__
    srunner_set_fork_status(runner, CK_NOFORK); /* TSan cannot follow a fork while LTTng's threads run */
#endif
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

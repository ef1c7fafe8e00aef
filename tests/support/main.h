/* Every tests/unit/test_*.c is a program of its own: it defines test_suite(), and main.c runs it. */
#ifndef TESTS_SUPPORT_MAIN_H
#define TESTS_SUPPORT_MAIN_H

#include <check.h>
#include <stdbool.h>

Suite *test_suite(void);

/* In place of suite_create(), for tests that need no process of their own. They then share each Vulkan device, and so
 * its pipelines, which take lavapipe far longer to compile than to run. With CK_FORK=yes nothing is shared. */
Suite *suite_in_one_process(const char *name);
bool tests_share_a_process(void);
/* For such a suite. It fails if the function returns false. */
void after_all_tests(bool (*function)(void));

/* Adds a case with a time limit that only a hang would reach. */
TCase *add_case(Suite *suite, const char *name);

/* Says that a test did not run, and why. Call it from test_suite(), in place of adding the test. */
void report_skip(const char *test, const char *reason);

#endif

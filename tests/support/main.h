/* Every tests/unit/test_*.c is a program of its own: it defines test_suite(), and main.c runs it. */
#ifndef TESTS_SUPPORT_MAIN_H
#define TESTS_SUPPORT_MAIN_H

#include <check.h>

Suite *test_suite(void);

/* Adds a case with a time limit that only a hang would reach. */
TCase *add_case(Suite *suite, const char *name);

/* Says that a test did not run, and why. Call it from test_suite(), in place of adding the test. */
void report_skip(const char *test, const char *reason);

#endif

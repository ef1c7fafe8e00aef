/* A real `infer-analyze monitor` in ./watch, run by an ordinary user. */
#ifndef TESTS_SUPPORT_MONITOR_RIG_H
#define TESTS_SUPPORT_MONITOR_RIG_H

#include "tests/support/private_daemon.h"

/* Its tests have prepare_private_user(), and `paced` and `stage` in ./bin too. */
TCase *add_monitor_case(Suite *suite, const char *name);

/* Returns once it serves. It prints its messages to ./monitor.log. */
void monitor_start(const char *options);
/* Ends it by the signal. For any but SIGKILL, it must succeed. */
void monitor_stop(int signal);
/* For one that ends by itself. Returns what waitpid() gives. */
int monitor_wait(void);
pid_t monitor_pid(void);
const char *monitor_url(void);

/* A connection to its port. */
int monitor_connect(void);
/* The whole answer, with its headers. It holds until the next call of any of these. */
const char *monitor_ask(const char *request);
/* The body, of an answer that must be 200. */
const char *monitor_get(const char *path);
/* The sum of the samples whose lines begin so. */
double monitor_metric(const char *start);
/* Returns the sum, once it is at least that. */
double monitor_await(const char *start, double least);

/* Gives tests/programs/paced.c a line. Returns how many runs it had made. */
long long paced_tell(struct paused *paced, const char *line);

#endif

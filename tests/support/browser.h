/* Headless Chromium, steered through a pipe with the DevTools protocol. Any failure fails the test. */
#ifndef TESTS_SUPPORT_BROWSER_H
#define TESTS_SUPPORT_BROWSER_H

#include <stdbool.h>

bool browser_is_installed(void);

/* It keeps its files in the current folder. */
void browser_start(void);
void browser_stop(void);

/* A command for the page, with its parameters in JSON. */
void browser_command(const char *method, const char *parameters);
/* Returns when the file, or the URL on 127.0.0.1, has loaded. */
void browser_open(const char *path);
/* What an expression gives in the page, awaited and as text. It holds until the next call. */
const char *browser_evaluate(const char *expression);

/* Since the last browser_open(): the requests other than for the page and for data: URLs, and the errors and
 * violations of policy that reached the console. */
int browser_requests(void);
int browser_complaints(void);

#endif

/* What the analyzer says on stderr. */
#ifndef ANALYZER_MESSAGE_H
#define ANALYZER_MESSAGE_H

#include "tracepoints/profile/page.h"

enum { EXIT_USAGE = 2, EXIT_SLOWER = 3 };

/* One line, made plain, after the program's name. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* Flushes stdout while errno still tells why not. False, having said so, unless the reader has merely left. */
bool flush_output(void);

/* Macros, so that static analysis sees what comes back. */
#define FAILED(...) (say(__VA_ARGS__), false)
#define OUT_OF_MEMORY() FAILED("out of memory")

#endif

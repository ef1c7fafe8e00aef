/* What the analyzer says on stderr. */
#ifndef ANALYZER_BASE_MESSAGE_H
#define ANALYZER_BASE_MESSAGE_H

#include "tracepoints/table/page.h"

#include <stdlib.h>

enum { EXIT_USAGE = 2, EXIT_SLOWER = 3 };

/* One line, made plain, after the program's name. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* Flushes stdout while errno still tells why not. False, having said so, unless the reader has merely left. */
bool flush_output(void);

/* Ends the program where a library that returns its failures had no memory, as GLib does. */
static inline void need_memory(bool got)
{
    if (got)
        return;
    say("out of memory");
    exit(EXIT_FAILURE);
}

/* A macro, so that static analysis sees what comes back. */
#define FAILED(...) (say(__VA_ARGS__), false)

#endif

#include "analyzer/base/message.h"

#include "tracepoints/base/plain_text.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>

void say(const char *format, ...)
{
    char text[PATH_MAX + PAGE_LINE_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    plain_text_fix(text);
    fprintf(stderr, "infer-analyze: %s\n", text);
}

bool flush_output(void)
{
    bool ok = fflush(stdout) == 0 && !ferror(stdout);
    clearerr(stdout);
    return ok || errno == EPIPE || FAILED("cannot write the output: %s", strerror(errno));
}

/* Reporting failures and warnings. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <infer/core.h>

enum { ERROR_MAX = 1024 };

/* Sets the text of infer_last_error(). An argument may be infer_last_error() itself. */
void error_set(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A macro, so that static analysis sees which status comes back. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))
#define FAIL_NO_MEMORY() FAIL(INFER_ERROR_MEMORY, "out of host memory")

/* Returns a failure to the caller. For functions that have nothing to release. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        infer_status try_status = (call);                                                                              \
        if (try_status != INFER_OK)                                                                                    \
            return try_status;                                                                                         \
    } while (0)

void log_message(infer_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif

#include "base/error.h"

#include "base/util.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_MAX];

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static infer_log_fn *log_fn;
static void *log_user;

void error_set(const char *format, ...)
{
    char text[ERROR_MAX]; /* an argument may point into last_error */
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    memcpy(last_error, text, strlen(text) + 1);
}

const char *infer_last_error(void)
{
    return last_error;
}

const char *infer_status_name(infer_status status)
{
    static const char *const names[] = {
        [INFER_OK] = "ok",
        [INFER_ERROR_ARGUMENT] = "argument",
        [INFER_ERROR_MEMORY] = "memory",
        [INFER_ERROR_IO] = "io",
        [INFER_ERROR_FORMAT] = "format",
        [INFER_ERROR_UNSUPPORTED] = "unsupported",
        [INFER_ERROR_LIMIT] = "limit",
        [INFER_ERROR_DEVICE] = "device",
        [INFER_ERROR_CANCELLED] = "cancelled",
    };
    return NAME_OF(names, status);
}

void infer_set_log(infer_log_fn *fn, void *user)
{
    pthread_mutex_lock(&log_lock);
    log_fn = fn;
    log_user = user;
    pthread_mutex_unlock(&log_lock);
}

void log_message(infer_log_level level, const char *format, ...)
{
    char text[ERROR_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    pthread_mutex_lock(&log_lock);
    infer_log_fn *fn = log_fn;
    void *user = log_user;
    pthread_mutex_unlock(&log_lock);

    if (fn)
        fn(user, level, text);
    else if (level == INFER_LOG_WARNING)
        fprintf(stderr, "infer: warning: %s\n", text);
}

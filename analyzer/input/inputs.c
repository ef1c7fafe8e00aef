#include "analyzer/input/inputs.h"

#include "analyzer/base/message.h"
#include "analyzer/input/ctf/ctf.h"
#include "analyzer/input/perflog/perflog.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_stdin(const char *input)
{
    return strcmp(input, "-") == 0;
}

static bool look_at(const char *input, struct stat *status)
{
    if ((is_stdin(input) ? fstat(STDIN_FILENO, status) : stat(input, status)) == 0)
        return true;
    return FAILED("cannot read %s: %s%s", input, strerror(errno),
                  errno == ENOENT ? "; name the folder that `lttng create --output` was given, or a log" : "");
}

/* Says what is wrong with the file ahead of any complaint about options that a log cannot take. */
static bool check_format(const char *input, const struct stat *status)
{
    char start[FILE_START] = "";
    int fd = S_ISREG(status->st_mode) && !is_stdin(input) ? open(input, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return true;
    const char *other = read(fd, start, sizeof start) > 0 ? perflog_other_format(start) : NULL;
    close(fd);
    return !other || FAILED("%s is %s", input, other);
}

/* A log that is named twice counts once, as a run that is in two traces does. */
static bool came_before(char *const *inputs, char *const *input)
{
    struct stat status;
    struct stat other;
    for (; inputs < input && look_at(*input, &status); inputs++)
        if (look_at(*inputs, &other) && other.st_dev == status.st_dev && other.st_ino == status.st_ino)
            return true;
    return false;
}

static bool read_log(const char *input, uint64_t context, struct reader *reader)
{
    if (is_stdin(input))
        return perflog_read(stdin, "stdin", context, reader);
    FILE *file = fopen(input, "rbe");
    if (!file)
        return FAILED("cannot read %s: %s", input, strerror(errno));
    bool ok = perflog_read(file, input, context, reader);
    fclose(file);
    return ok;
}

static bool read_logs(char *const *inputs, struct reader *reader)
{
    if (reader->needs_plans)
        return FAILED("a log names no layer, node, kernel or label: use --by shape, op or backend");
    struct selection others = *reader->selection;
    others.patterns[CRITERION_SETTINGS] = NULL;
    if (selection_is_narrow(&others))
        return FAILED("a log has no dates, labels or contexts to choose by: use --phase, and --log-phases to say "
                      "which blocks have that phase");
    unsigned logs = 0;
    for (char *const *input = inputs; *input; input++)
        if (!came_before(inputs, input) && !read_log(*input, ++logs, reader))
            return false;
    if (logs > 1)
        diagnostics_warn(reader->diagnostics, SUM_WARNING, logs);
    return true;
}

bool inputs_read(char *const *inputs, struct reader *reader)
{
    const char *log = NULL;
    const char *trace = NULL;
    for (char *const *input = inputs; *input; input++) {
        struct stat status;
        if (!look_at(*input, &status) || !check_format(*input, &status))
            return false;
        *(S_ISDIR(status.st_mode) && !is_stdin(*input) ? &trace : &log) = *input;
    }
    if (log && trace)
        return FAILED("%s is a file and %s a folder: a log and a trace are timed differently, and cannot be summed; "
                      "`infer-analyze diff` compares them",
                      log, trace);
    if (log)
        return read_logs(inputs, reader);
    if (reader->log_phases)
        diagnostics_warn(reader->diagnostics, "--log-phases does not apply to a trace, which has its own");
    return ctf_read(inputs, reader);
}

bool log_phases_check(const char *text)
{
    return phases_reach(text) ||
           FAILED("--log-phases takes blocks, counted from 1, and their phases (warmup, prefill, decode, mixed or "
                  "unknown), such as 1=warmup,2-3=prefill,4-=decode, not '%s'",
                  text);
}

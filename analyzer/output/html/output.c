#include "analyzer/output/html/output.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct target {
    char path[PATH_MAX]; /* where a link leads, so that the link stays */
    char folder[PATH_MAX];
    bool exists;
    bool is_stream; /* such as /dev/stdout, which must not be replaced */
    struct stat status;
};

static bool cannot_write(const char *path, int error)
{
    return FAILED("cannot write %s: %s", path, strerror(error));
}

static bool find_target(const char *path, struct target *target)
{
    target->exists = stat(path, &target->status) == 0;
    if (!target->exists && errno != ENOENT)
        return cannot_write(path, errno);
    if (target->exists ? S_ISDIR(target->status.st_mode) : path[strlen(path) - 1] == '/')
        return FAILED("%s is a folder: -o takes the name of a file, such as report.html", path);
    bool resolved = realpath(path, target->path);
    target->is_stream = target->exists && (!resolved || !S_ISREG(target->status.st_mode));
    if (!resolved)
        snprintf(target->path, sizeof target->path, "%s", path);
    char copy[PATH_MAX];
    snprintf(target->folder, sizeof target->folder, "%s", dirname(memcpy(copy, target->path, sizeof copy)));
    return true;
}

static bool is_target(const struct target *target, const char *input)
{
    struct stat status;
    return target->exists && (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(input, &status)) == 0 &&
           status.st_dev == target->status.st_dev && status.st_ino == target->status.st_ino;
}

/* CTF's metadata is a packet, in either byte order, or text of version 1.8 or 2. */
static bool is_trace(const char *folder, const char *up)
{
    static const char *const starts[] = {"\x57\x1d\xd1\x75", "\x75\xd1\x1d\x57", "/* C", "\x1e"};
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s%s/metadata", folder, up);
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    char start[4];
    bool found = fread(start, sizeof start, 1, file) != 1; /* it is empty while a session runs */
    for (size_t i = 0; !found && i < LENGTH_OF(starts); i++)
        found = memcmp(start, starts[i], strlen(starts[i])) == 0;
    fclose(file);
    return found;
}

bool output_check(const struct options *options)
{
    const char *path = options->output;
    struct target target;
    if (strcmp(path, "-") == 0)
        return true;
    if (!find_target(path, &target))
        return false;
    if (target.is_stream)
        return true;
    bool is_input = options->peaks_file && is_target(&target, options->peaks_file);
    for (char *const *input = options->operands; *input; input++)
        is_input = is_input || is_target(&target, *input);
    if (is_input)
        return FAILED("%s is an input: give -o another name", path);
    if (is_trace(target.folder, "") ||
        (target.exists && strstr(target.path, "/index/") && is_trace(target.folder, "/..")))
        return FAILED("%s is among a trace's own files, where it would do harm: give -o another folder", path);
    if (access(target.folder, W_OK | X_OK) != 0 || (target.exists && access(target.path, W_OK) != 0))
        return cannot_write(path, errno);
    return true;
}

/* Closes the file, and returns 0 or what went wrong. */
static int fill(FILE *file, const char *text, size_t size, bool sync)
{
    if (!file)
        return errno;
    int error =
        fwrite(text, 1, size, file) == size && fflush(file) == 0 && (!sync || fsync(fileno(file)) == 0) ? 0 : errno;
    return fclose(file) == 0 || error ? error : errno;
}

static int replace(const struct target *target, const char *text, size_t size)
{
    char scratch[PATH_MAX + 32];
    snprintf(scratch, sizeof scratch, "%s/.infer-report-XXXXXX", target->folder);
    int fd = mkstemp(scratch);
    if (fd < 0)
        return errno;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, target->exists ? target->status.st_mode & 0777 : 0666 & ~mask);
    int error = fill(fdopen(fd, "w"), text, size, true);
    if (!error && rename(scratch, target->path) != 0)
        error = errno;
    if (error)
        unlink(scratch);
    return error;
}

bool output_write(const char *path, const char *text, size_t size)
{
    struct target target;
    if (strcmp(path, "-") == 0)
        return fwrite(text, 1, size, stdout) == size; /* main() says why not */
    if (!find_target(path, &target))
        return false;
    int error;
    if (target.is_stream) {
        error = fill(fopen(path, "we"), text, size, false);
    } else {
        /* No signal may leave the scratch file behind. */
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before);
        error = replace(&target, text, size);
        signal(SIGXFSZ, SIG_IGN);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    return !error || cannot_write(path, error);
}

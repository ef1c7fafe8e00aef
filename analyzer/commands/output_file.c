#include "analyzer/commands/output_file.h"

#include "analyzer/base/message.h"
#include "analyzer/history/history.h"

#include <errno.h>
#include <glib.h>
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
    g_autofree char *folder = g_path_get_dirname(target->path);
    g_strlcpy(target->folder, folder, sizeof target->folder);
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
    for (char *const *input = options->operands; *input; input++) {
        g_autofree char *history = g_build_filename(*input, HISTORY_FILE, NULL);
        is_input = is_input || is_target(&target, *input) || is_target(&target, history);
    }
    if (is_input)
        return FAILED("%s is an input: give -o another name", path);
    if (is_trace(target.folder, "") ||
        (target.exists && strstr(target.path, "/index/") && is_trace(target.folder, "/..")))
        return FAILED("%s is among a trace's own files, where it would do harm: give -o another folder", path);
    if (access(target.folder, W_OK | X_OK) != 0 || (target.exists && access(target.path, W_OK) != 0))
        return cannot_write(path, errno);
    return true;
}

static bool write_stream(const char *path, const char *text, size_t size)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return cannot_write(path, errno);
    int error = fwrite(text, 1, size, file) == size && fflush(file) == 0 ? 0 : errno;
    fclose(file);
    return !error || cannot_write(path, error);
}

bool output_write(const char *path, const char *text, size_t size)
{
    struct target target;
    if (strcmp(path, "-") == 0)
        return fwrite(text, 1, size, stdout) == size; /* main() says why not */
    if (!find_target(path, &target))
        return false;
    if (target.is_stream)
        return write_stream(path, text, size);
    /* GLib writes a scratch file and renames it. No signal may leave that file behind. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    g_autoptr(GError) error = NULL;
    int mode = target.exists ? (int)(target.status.st_mode & 0777) : 0666;
    if (g_file_set_contents_full(target.path, text, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, mode, &error) &&
        target.exists)
        chmod(target.path, (mode_t)mode); /* the umask is for new files only */
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return !error || FAILED("cannot write %s: %s", path, error->message);
}

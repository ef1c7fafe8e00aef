/* infer-analyze record: the folders, and the order of things. */
#include "analyzer/commands.h"
#include "analyzer/message.h"
#include "analyzer/record/child.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A socket's path has 107 bytes, and LTTng puts its own some 35 below the scratch folder. */
enum { TMPDIR_MAX = 32, OPEN_FOLDERS = 16 };

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool empty = true;
    for (const struct dirent *entry; empty && (entry = readdir(folder));)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    closedir(folder);
    return empty;
}

static bool make_folders(const char *path)
{
    char parent[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0777); /* the last mkdir() reports what matters */
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

static bool prepare_output(const char *path, char *absolute)
{
    if (!make_folders(path) || !realpath(path, absolute) || access(absolute, W_OK) != 0)
        return FAILED("cannot write to %s: %s", path, strerror(errno));
    return is_empty(absolute) || FAILED("%s exists and is not an empty folder: remove it, or name another", path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

static int stop_at_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)path;
    (void)status;
    (void)place;
    return type == FTW_F;
}

static bool check_status(const struct child *child)
{
    if (WIFSIGNALED(child->status))
        return FAILED("%s was ended by signal %d (%s)", child->argv[0], WTERMSIG(child->status),
                      strsignal(WTERMSIG(child->status)));
    return !WEXITSTATUS(child->status) ||
           FAILED("%s exited with status %d", child->argv[0], WEXITSTATUS(child->status));
}

static bool summarise(const struct options *options, char *output)
{
    if (nftw(output, stop_at_file, OPEN_FOLDERS, FTW_PHYS) == 0)
        return FAILED("nothing was traced: neither %s nor a process that it started used libinfer",
                      options->operands[0]);
    struct options summary = *options;
    summary.operands = (char *[]){output, NULL};
    bool ok = command_summary(&summary);
    fflush(stdout);
    if (options->output)
        say("the trace is in %s", options->output);
    return ok;
}

static bool record(const struct options *options, struct child *child, const char *scratch)
{
    char temporary[PATH_MAX];
    char output[PATH_MAX];
    snprintf(temporary, sizeof temporary, "%s/trace", scratch);
    if (!prepare_output(options->output ? options->output : temporary, output))
        return false;
    struct session session = {.scratch = scratch};
    bool ok = session_create(&session, output) && child_run(child, &session, options->detail);
    ok &= session_close(&session);
    if (!child->started)
        return false;
    ok &= summarise(options, output);
    return check_status(child) && ok;
}

bool command_record(const struct options *options)
{
    /* Other formats are for programs, which could not tell the command's output from ours. */
    struct child child = {.argv = options->operands, .stdout_to_stderr = options->format->print != report_text};
    child_hold_signals(&child);
    const char *tmp = getenv("TMPDIR");
    char scratch[TMPDIR_MAX + 40];
    snprintf(scratch, sizeof scratch, "%s/infer-record-%d-XXXXXX",
             tmp && *tmp == '/' && strlen(tmp) <= TMPDIR_MAX ? tmp : "/tmp", getpid());
    if (!mkdtemp(scratch))
        return FAILED("cannot create %s: %s", scratch, strerror(errno));
    bool ok = record(options, &child, scratch);
    nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return ok;
}

#include "analyzer/lttng/folders.h"

#include "analyzer/base/message.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 16 };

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

bool folder_prepare_output(const char *path, const char *scratch, char absolute[PATH_MAX])
{
    char temporary[PATH_MAX];
    snprintf(temporary, sizeof temporary, "%s/trace", scratch);
    path = path ? path : temporary;
    if (!make_folders(path) || !realpath(path, absolute) || access(absolute, W_OK) != 0)
        return FAILED("cannot write to %s: %s", path, strerror(errno));
    return is_empty(absolute) || FAILED("%s exists and is not an empty folder: remove it, or name another", path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    if (place->level)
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

bool folder_has_files(const char *path)
{
    return nftw(path, stop_at_file, OPEN_FOLDERS, FTW_PHYS) > 0;
}

bool folder_make_scratch(const char *command, char scratch[SCRATCH_MAX])
{
    const char *tmp = getenv("TMPDIR");
    snprintf(scratch, SCRATCH_MAX, "%s/infer-%s-%d-XXXXXX",
             tmp && *tmp == '/' && strlen(tmp) <= TMPDIR_MAX ? tmp : "/tmp", command, getpid());
    return mkdtemp(scratch) || FAILED("cannot create %s: %s", scratch, strerror(errno));
}

void folder_empty(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void folder_remove(const char *path)
{
    folder_empty(path);
    rmdir(path);
}

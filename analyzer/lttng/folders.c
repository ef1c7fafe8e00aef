#include "analyzer/lttng/folders.h"

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

enum { OPEN_FOLDERS = 16 };

bool folder_is_empty(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    return folder && !g_dir_read_name(folder);
}

static int stop_at_file(G_GNUC_UNUSED const char *path, G_GNUC_UNUSED const struct stat *status, int type,
                        G_GNUC_UNUSED struct FTW *place)
{
    return type == FTW_F;
}

bool folder_has_files(const char *path)
{
    return nftw(path, stop_at_file, OPEN_FOLDERS, FTW_PHYS) > 0;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                        struct FTW *place)
{
    if (place->level)
        remove(path);
    return 0;
}

void folder_empty(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void folder_remove(const char *path)
{
    folder_empty(path);
    remove(path);
}

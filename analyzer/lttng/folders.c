#include "analyzer/lttng/folders.h"

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

enum { OPEN_FOLDERS = 16 };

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
                        G_GNUC_UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

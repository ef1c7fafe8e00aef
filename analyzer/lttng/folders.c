#include "analyzer/lttng/folders.h"

#include <errno.h>
#include <fts.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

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

static FTS *walk(const char *path)
{
    return fts_open((char *const[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
}

uint64_t folder_bytes(const char *path)
{
    uint64_t bytes = 0;
    FTS *tree = walk(path);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_D)
            bytes += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
    if (tree)
        fts_close(tree);
    return bytes;
}

static void copy_file(const char *from, const char *to)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(from, false, NULL);
    if (file)
        g_file_set_contents_full(to, g_mapped_file_get_contents(file), (gssize)g_mapped_file_get_length(file),
                                 G_FILE_SET_CONTENTS_NONE, 0666, NULL);
}

void folder_link(const char *from, const char *to)
{
    FTS *tree = walk(from);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        g_autofree char *path = g_strconcat(to, entry->fts_path + strlen(from), NULL);
        if (entry->fts_info == FTS_D)
            mkdir(path, 0777);
        else if (entry->fts_info == FTS_F && link(entry->fts_path, path) != 0 && errno != EEXIST)
            copy_file(entry->fts_path, path);
    }
    if (tree)
        fts_close(tree);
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

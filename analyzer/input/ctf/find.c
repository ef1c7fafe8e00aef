#include "analyzer/input/ctf/find.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>

bool is_litter(const char *name)
{
    static const char *const names[] = {"__MACOSX", ".AppleDouble", "@eaDir", "Thumbs.db", "desktop.ini", NULL};
    return g_str_has_prefix(name, "._") || g_str_has_suffix(name, "Zone.Identifier") || g_strv_contains(names, name);
}

/* A trace that has lost its metadata is still known by its index. NULL for any other file. */
static const FTSENT *trace_of(const FTSENT *file)
{
    if (strcmp(file->fts_name, "metadata") == 0)
        return file->fts_parent;
    bool is_index = file->fts_level > 1 && strcmp(file->fts_parent->fts_name, "index") == 0 &&
                    fnmatch("*_[0-9]*.idx", file->fts_name, 0) == 0;
    return is_index ? file->fts_parent->fts_parent : NULL;
}

static void visit(FTS *tree, FTSENT *entry, GPtrArray *folders, struct diagnostics *diagnostics)
{
    /* macOS's ._NAME is always a file. A folder of that name is a process's. */
    if (is_litter(entry->fts_name) && !(entry->fts_info == FTS_D && g_str_has_prefix(entry->fts_name, "._"))) {
        fts_set(tree, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS) {
        diagnostics_damage(diagnostics, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    } else if (entry->fts_info == FTS_F && trace_of(entry)) {
        g_autofree char *folder = g_strndup(entry->fts_path, trace_of(entry)->fts_pathlen);
        char *real = realpath(folder, NULL);
        if (real)
            g_ptr_array_add(folders, real);
        else
            diagnostics_damage(diagnostics, "cannot read %s: %s", folder, strerror(errno));
    }
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

GPtrArray *find_traces(const char *input, struct diagnostics *diagnostics)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(free);
    g_autofree char *name = g_path_get_basename(input);
    size_t warnings = diagnostics->warnings.count;
    FTS *tree = fts_open((char *const[]){(char *)input, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    need_memory(tree);
    for (FTSENT *entry; (entry = fts_read(tree));)
        visit(tree, entry, folders, diagnostics);
    fts_close(tree);
    if (folders->len || is_litter(name))
        return g_steal_pointer(&folders);
    if (diagnostics->warnings.count > warnings)
        diagnostics_give_up(diagnostics);
    else
        say("%s holds no trace: LTTng writes one only if a program that uses libinfer runs after "
            "`lttng enable-event -u 'infer:*'` and `lttng start`, where it can reach that session's daemon. "
            "For a log of llama.cpp, name the file",
            input);
    return NULL;
}

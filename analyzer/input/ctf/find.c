#include "analyzer/input/ctf/find.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>

struct search {
    struct found_traces *found;
    struct reader *reader;
    size_t traces;
};

/* A trace that has lost its metadata is still known by its index. NULL for any other file. */
static const FTSENT *trace_of(const FTSENT *file)
{
    if (strcmp(file->fts_name, "metadata") == 0)
        return file->fts_parent;
    bool is_index = file->fts_level > 1 && strcmp(file->fts_parent->fts_name, "index") == 0 &&
                    fnmatch("*_[0-9]*.idx", file->fts_name, 0) == 0;
    return is_index ? file->fts_parent->fts_parent : NULL;
}

static bool add_trace(struct search *search, const FTSENT *file)
{
    const FTSENT *trace = trace_of(file);
    if (!trace)
        return true;
    char folder[PATH_MAX];
    char real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", trace->fts_pathlen, file->fts_path);
    if (!realpath(folder, real))
        return diagnostics_damage(search->reader->diagnostics, "cannot read %s: %s", folder, strerror(errno));
    search->traces++;
    struct found_traces *found = search->found;
    const char *pooled = string_pool_add(&found->pool, real);
    if (pooled && found->pool.count == found->folders.count)
        return true;
    const char **slot = pooled ? LIST_ADD(found->folders) : NULL;
    if (slot)
        *slot = pooled;
    return slot || OUT_OF_MEMORY();
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool walk(struct search *search, const char *input)
{
    FTS *tree = fts_open((char *const[]){(char *)input, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    if (!tree)
        return FAILED("cannot read %s: %s", input, strerror(errno));
    bool ok = true;
    for (const FTSENT *entry; ok && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            ok = diagnostics_damage(search->reader->diagnostics, "cannot read %s: %s", entry->fts_path,
                                    strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F)
            ok = add_trace(search, entry);
    }
    fts_close(tree);
    return ok;
}

bool find_traces(const char *input, struct found_traces *found, struct reader *reader)
{
    struct search search = {.found = found, .reader = reader};
    size_t warnings = reader->diagnostics->warnings.count;
    if (!walk(&search, input))
        return false;
    if (search.traces)
        return true;
    if (reader->diagnostics->warnings.count > warnings)
        return diagnostics_give_up(reader->diagnostics);
    return FAILED("%s holds no trace: LTTng writes one only if a program that uses libinfer runs after "
                  "`lttng enable-event -u 'infer:*'` and `lttng start`, where it can reach that session's daemon. "
                  "For a log of llama.cpp, name the file",
                  input);
}

void found_traces_clear(struct found_traces *found)
{
    string_pool_clear(&found->pool);
    free(found->folders.items);
}

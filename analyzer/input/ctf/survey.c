/* Finds the traces in and below the inputs, which babeltrace2's source does not do, and lists their files. */
#include "analyzer/input/ctf/survey.h"

#include "analyzer/base/message.h"
#include "tracepoints/table/summary.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <inttypes.h>
#include <sys/stat.h>

struct folder {
    const char *path;
    char *const *input;  /* the first that holds it */
    struct trace *trace; /* NULL where its metadata is of no use */
    bool foreign;
};

struct survey {
    struct diagnostics *diagnostics;
    GHashTable *paths; /* it owns those of the folders */
    GArray *folders;
    GPtrArray *traces;
    GHashTable *traces_by_id;
};

/* What an archiver or a file manager adds to the user's own files. */
static bool is_litter(const char *name)
{
    static const char *const names[] = {"__MACOSX", ".AppleDouble", "@eaDir", "Thumbs.db", "desktop.ini", NULL};
    return g_str_has_prefix(name, "._") || g_str_has_suffix(name, "Zone.Identifier") || g_strv_contains(names, name);
}

/* The folder of a trace's metadata, or of its index, by which a trace with no metadata is still known. Or else NULL. */
static const FTSENT *trace_of(const FTSENT *file)
{
    if (strcmp(file->fts_name, "metadata") == 0)
        return file->fts_parent;
    bool is_index = file->fts_level > 1 && strcmp(file->fts_parent->fts_name, "index") == 0 &&
                    fnmatch("*_[0-9]*.idx", file->fts_name, 0) == 0;
    return is_index ? file->fts_parent->fts_parent : NULL;
}

/* Returns whether the entry shows a trace. */
static bool visit(struct survey *survey, char *const *input, FTS *tree, FTSENT *entry)
{
    /* macOS's ._NAME is always a file. A folder of that name is a process's. */
    if (is_litter(entry->fts_name) && !(entry->fts_info == FTS_D && g_str_has_prefix(entry->fts_name, "._"))) {
        fts_set(tree, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS) {
        diagnostics_damage(survey->diagnostics, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    } else if (entry->fts_info == FTS_F && trace_of(entry)) {
        g_autofree char *named = g_strndup(entry->fts_path, trace_of(entry)->fts_pathlen);
        g_autofree char *path = realpath(named, NULL);
        if (!path) {
            diagnostics_damage(survey->diagnostics, "cannot read %s: %s", named, strerror(errno));
            return false;
        }
        if (!g_hash_table_contains(survey->paths, path)) {
            g_array_append_vals(survey->folders, &(struct folder){path, .input = input}, 1);
            g_hash_table_add(survey->paths, g_steal_pointer(&path));
        }
        return true;
    }
    return false;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool find_folders(struct survey *survey, char *const *input)
{
    g_autofree char *name = g_path_get_basename(*input);
    size_t warnings = survey->diagnostics->warnings.count;
    FTS *tree = fts_open((char *const[]){*input, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    need_memory(tree);
    bool found = false;
    for (FTSENT *entry; (entry = fts_read(tree));)
        found |= visit(survey, input, tree, entry);
    fts_close(tree);
    if (found || is_litter(name))
        return true;
    if (survey->diagnostics->warnings.count > warnings)
        return diagnostics_give_up(survey->diagnostics);
    return FAILED("%s holds no trace: LTTng writes one only if a program that uses libinfer runs after "
                  "`lttng enable-event -u 'infer:*'` and `lttng start`, where it can reach that session's daemon. "
                  "For a log of llama.cpp, name the file",
                  *input);
}

static void free_trace(void *data)
{
    struct trace *trace = data;
    metadata_clear(&trace->metadata);
    g_ptr_array_unref(trace->files);
    g_ptr_array_unref(trace->packets);
    g_ptr_array_unref(trace->last_packets);
    g_free(trace);
}

/* Leaves in `metadata` what the trace does not keep. */
static struct trace *add_trace(struct survey *survey, struct metadata *metadata)
{
    uint64_t id = metadata->has_uuid ? trace_id(metadata->uuid) : survey->traces->len + 1;
    struct trace *trace = g_hash_table_lookup(survey->traces_by_id, &id);
    if (!trace) {
        trace = g_new(struct trace, 1);
        *trace = (struct trace){id, .files = g_ptr_array_new_with_free_func(stream_file_free),
                                .packets = g_ptr_array_new(), .last_packets = g_ptr_array_new()};
        g_ptr_array_add(survey->traces, trace);
        g_hash_table_add(survey->traces_by_id, trace);
    }
    if (!trace->metadata.text || strlen(metadata->text) > strlen(trace->metadata.text)) {
        struct metadata shorter = trace->metadata;
        trace->metadata = *metadata;
        *metadata = shorter;
    }
    return trace;
}

static void add_metadata(struct survey *survey, struct folder *folder, char **foreign_event)
{
    struct metadata metadata;
    const char *problem = metadata_load(folder->path, &metadata);
    /* LTTng puts a session's kernel trace in a folder of that name. */
    folder->foreign = metadata.foreign_event || (!metadata.text && g_str_has_suffix(folder->path, "/kernel"));
    if (folder->foreign && !*foreign_event)
        *foreign_event = g_steal_pointer(&metadata.foreign_event);
    if (!folder->foreign && problem)
        diagnostics_damage(survey->diagnostics, "cannot read %s%s: %s", metadata.text ? "all of " : "", metadata.path,
                           problem);
    if (!folder->foreign && metadata.text)
        folder->trace = add_trace(survey, &metadata);
    metadata_clear(&metadata);
}

static void warn_of_damage(const struct stream_file *file, uint64_t indexed, struct diagnostics *diagnostics)
{
    uint64_t kept = 0;
    for (size_t i = 0; i < file->packets->len; i++)
        kept += packet_at(file, i)->size;
    if (!file->whole && !kept)
        diagnostics_damage(diagnostics, "%s has no whole packet of this trace, and was left out", file->path);
    else if (!file->whole)
        diagnostics_damage(diagnostics, "%s is cut short or damaged: %s left out, and %s kept", file->path,
                           count_text(file->size - kept, "byte").text,
                           count_text(file->packets->len, "whole packet").text);
    else if (indexed > file->packets->len)
        diagnostics_damage(diagnostics, "%s is cut short: it has %u of the %" PRIu64 " packets in its index",
                           file->path, file->packets->len, indexed);
}

static void add_file(struct survey *survey, const struct folder *folder, const char *name)
{
    g_autofree char *index = g_strdup_printf("%s/index/%s.idx", folder->path, name);
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    uint64_t indexed = packets_in_index(index); /* first, as both files may be growing */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        if (indexed)
            diagnostics_damage(survey->diagnostics, "%s is missing, though it has an index", path);
        return;
    }
    /* A folder with no metadata may be a chunk of another folder's trace. */
    struct trace *trace =
        folder->trace ? folder->trace : g_hash_table_lookup(survey->traces_by_id, &(uint64_t){packets_trace_of(path)});
    if (!trace)
        return;
    struct stream_file *file = stream_file_scan(path, (uint64_t)status.st_size, &trace->metadata);
    if (!file) {
        diagnostics_damage(survey->diagnostics, "cannot read %s: %s", path, strerror(errno));
        return;
    }
    file->indexed = indexed;
    g_ptr_array_add(trace->files, file);
    warn_of_damage(file, trace->metadata.lttng_packets ? indexed : 0, survey->diagnostics);
}

static int may_be_stream(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "metadata") != 0 && !is_litter(entry->d_name);
}

/* Adds the folder's files, or else those that only its index/ still names. */
static void add_files(struct survey *survey, const struct folder *folder, bool by_index)
{
    g_autofree char *path = g_build_filename(folder->path, by_index ? "index" : NULL, NULL);
    g_autofree struct dirent **entries = NULL;
    int count = scandir(path, &entries, may_be_stream, alphasort);
    if (count < 0 && !by_index)
        diagnostics_damage(survey->diagnostics, "cannot read %s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *entry = entries[i];
        if (by_index && g_str_has_suffix(entry->d_name, ".idx"))
            *strrchr(entry->d_name, '.') = '\0';
        g_autofree char *stream = g_build_filename(folder->path, entry->d_name, NULL);
        if (!by_index || !g_file_test(stream, G_FILE_TEST_EXISTS))
            add_file(survey, folder, entry->d_name);
    }
}

/* One input may hold many recordings on purpose, as a relay's folder does. */
static void warn_of_sum(const GArray *folders, struct diagnostics *diagnostics)
{
    g_autoptr(GHashTable) recordings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) inputs = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < folders->len; i++) {
        const struct folder *folder = &g_array_index(folders, struct folder, i);
        if (folder->trace && g_hash_table_add(recordings, folder->trace->metadata.recording))
            g_hash_table_add(inputs, (void *)folder->input);
    }
    if (g_hash_table_size(inputs) > 1)
        diagnostics_warn(diagnostics, SUM_WARNING, g_hash_table_size(recordings));
}

static int compare_beginnings(const void *a, const void *b)
{
    return COMPARE((*(const struct trace *const *)a)->begin, (*(const struct trace *const *)b)->begin);
}

GPtrArray *survey_inputs(char *const *inputs, struct diagnostics *diagnostics, char **foreign_event)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    g_autoptr(GArray) folders = g_array_new(false, false, sizeof(struct folder));
    g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func(free_trace);
    g_autoptr(GHashTable) traces_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct survey survey = {diagnostics, paths, folders, traces, traces_by_id};
    for (; *inputs; inputs++)
        if (!find_folders(&survey, inputs))
            return NULL;
    struct folder *found = (struct folder *)folders->data;
    for (size_t i = 0; i < folders->len; i++)
        add_metadata(&survey, &found[i], foreign_event);
    for (size_t i = 0; i < folders->len; i++) {
        if (found[i].foreign)
            continue;
        add_files(&survey, &found[i], false);
        add_files(&survey, &found[i], true);
    }
    for (size_t i = 0; i < traces->len; i++)
        streams_order(traces->pdata[i]);
    warn_of_truncated_streams(traces, diagnostics);
    warn_of_sum(folders, diagnostics);
    g_ptr_array_sort(traces, compare_beginnings);
    return g_steal_pointer(&traces);
}

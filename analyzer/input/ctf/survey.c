#include "analyzer/input/ctf/survey.h"

#include "analyzer/input/ctf/find.h"
#include "analyzer/input/ctf/graph.h"
#include "analyzer/input/ctf/repair/truncated_streams.h"
#include "analyzer/input/ctf/running.h"
#include "tracepoints/table/summary.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

struct folder {
    char *path;
    char *const *input;  /* the first that holds it */
    struct trace *trace; /* NULL where its metadata is of no use */
    bool foreign;
};

static void free_folder(void *data)
{
    g_free(((struct folder *)data)->path);
    g_free(data);
}

static void free_trace(void *data)
{
    struct trace *trace = data;
    g_free(trace->folder);
    metadata_clear(&trace->metadata);
    g_ptr_array_unref(trace->files);
    streams_clear(&trace->streams);
    g_free(trace);
}

/* Leaves in `metadata` what the trace does not keep. */
static struct trace *add_trace(struct survey *survey, const char *folder, struct metadata *metadata)
{
    uint64_t id = metadata->has_uuid ? trace_id(metadata->uuid) : survey->traces->len + 1;
    struct trace *trace = g_hash_table_lookup(survey->by_id, &id);
    if (!trace) {
        trace = g_new(struct trace, 1);
        *trace = (struct trace){id, .files = g_ptr_array_new_with_free_func(stream_file_free)};
        g_ptr_array_add(survey->traces, trace);
        g_hash_table_add(survey->by_id, trace);
    }
    if (!trace->folder || strlen(metadata->text) > strlen(trace->metadata.text)) {
        struct metadata shorter = trace->metadata;
        trace->metadata = *metadata;
        *metadata = shorter;
        g_free(trace->folder);
        trace->folder = g_strdup(folder);
    }
    return trace;
}

static void add_metadata(struct survey *survey, struct folder *folder, struct diagnostics *diagnostics)
{
    g_autofree char *path = g_build_filename(folder->path, "metadata", NULL);
    struct metadata metadata;
    const char *problem = metadata_load(path, &metadata);
    if (metadata.ctf2 && !graph_reads_ctf2()) {
        problem = "it is CTF 2, which needs babeltrace 2.1 or later: read it on a host that has that, or record with "
                  "`lttng create --trace-format=ctf-1.8`";
        g_clear_pointer(&metadata.text, g_free);
    }
    /* LTTng puts a session's kernel trace in a folder of that name. */
    folder->foreign = metadata.foreign_event || (!metadata.text && g_str_has_suffix(folder->path, "/kernel"));
    if (folder->foreign && !survey->foreign_event)
        survey->foreign_event = g_steal_pointer(&metadata.foreign_event);
    if (!folder->foreign && problem)
        diagnostics_damage(diagnostics, "cannot read %s%s: %s", metadata.text ? "all of " : "", path, problem);
    if (!folder->foreign && metadata.text)
        folder->trace = add_trace(survey, folder->path, &metadata);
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

static void add_file(struct survey *survey, const struct folder *folder, const char *name,
                     struct diagnostics *diagnostics)
{
    g_autofree char *index = g_strdup_printf("%s/index/%s.idx", folder->path, name);
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    uint64_t indexed = packets_in_index(index); /* first, as both files may be growing */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        if (indexed)
            diagnostics_damage(diagnostics, "%s is missing, though it has an index", path);
        return;
    }
    /* A folder with no metadata may be a chunk of another folder's trace. */
    struct trace *trace =
        folder->trace ? folder->trace : g_hash_table_lookup(survey->by_id, &(uint64_t){packets_trace_of(path)});
    if (!trace)
        return;
    struct stream_file *file = stream_file_scan(path, (uint64_t)status.st_size, &trace->metadata);
    if (!file) {
        diagnostics_damage(diagnostics, "cannot read %s: %s", path, strerror(errno));
        return;
    }
    file->indexed = indexed;
    g_ptr_array_add(trace->files, file);
    warn_of_damage(file, trace->metadata.lttng_packets ? indexed : 0, diagnostics);
}

static int may_be_stream(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "metadata") != 0 && !is_litter(entry->d_name);
}

/* Adds the folder's files, or else those that only its index/ still names. */
static void add_files(struct survey *survey, const struct folder *folder, bool by_index,
                      struct diagnostics *diagnostics)
{
    g_autofree char *path = g_build_filename(folder->path, by_index ? "index" : NULL, NULL);
    g_autofree struct dirent **entries = NULL;
    int count = scandir(path, &entries, may_be_stream, alphasort);
    if (count < 0 && !by_index)
        diagnostics_damage(diagnostics, "cannot read %s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *entry = entries[i];
        if (by_index && g_str_has_suffix(entry->d_name, ".idx"))
            *strrchr(entry->d_name, '.') = '\0';
        g_autofree char *stream = g_build_filename(folder->path, entry->d_name, NULL);
        if (!by_index || !g_file_test(stream, G_FILE_TEST_EXISTS))
            add_file(survey, folder, entry->d_name, diagnostics);
    }
}

/* One input may hold many recordings on purpose, as a relay's folder does. */
static void warn_of_sum(const GPtrArray *folders, struct diagnostics *diagnostics)
{
    g_autoptr(GHashTable) recordings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) inputs = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < folders->len; i++) {
        const struct folder *folder = folders->pdata[i];
        if (folder->trace && g_hash_table_add(recordings, folder->trace->metadata.recording))
            g_hash_table_add(inputs, (void *)folder->input);
    }
    if (g_hash_table_size(inputs) > 1)
        diagnostics_warn(diagnostics, SUM_WARNING, g_hash_table_size(recordings));
}

static void check_ends(const GPtrArray *traces, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < traces->len; i++) {
        struct trace *trace = traces->pdata[i];
        streams_init(&trace->streams, trace->files, trace->metadata.lttng_packets);
        const struct stream_file *file = running_stream(trace);
        if (file)
            diagnostics_damage(diagnostics,
                               "%s is still being written, and the session holds the newest events: "
                               "`lttng stop` it first, or `lttng rotate` and read the chunk",
                               file->path);
    }
    /* A cut file and a running session lack their last packets too, and have had their warning. */
    bool explained = diagnostics->damaged;
    for (size_t i = 0; !explained && i < traces->len; i++)
        warn_of_truncated_stream(traces->pdata[i], diagnostics);
}

static bool find_folders(GPtrArray *folders, char *const *inputs, struct diagnostics *diagnostics)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *inputs; inputs++) {
        g_autoptr(GPtrArray) paths = find_traces(*inputs, diagnostics);
        if (!paths)
            return false;
        for (size_t i = 0; i < paths->len; i++) {
            if (!g_hash_table_add(seen, g_strdup(paths->pdata[i])))
                continue;
            struct folder folder = {g_strdup(paths->pdata[i]), .input = inputs};
            g_ptr_array_add(folders, g_memdup2(&folder, sizeof folder));
        }
    }
    return true;
}

bool survey_inputs(struct survey *survey, char *const *inputs, struct diagnostics *diagnostics)
{
    *survey = (struct survey){g_ptr_array_new_with_free_func(free_trace), g_hash_table_new(g_int64_hash, g_int64_equal),
                              NULL};
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(free_folder);
    if (!find_folders(folders, inputs, diagnostics))
        return false;
    for (size_t i = 0; i < folders->len; i++)
        add_metadata(survey, folders->pdata[i], diagnostics);
    for (size_t i = 0; i < folders->len; i++) {
        const struct folder *folder = folders->pdata[i];
        if (folder->foreign)
            continue;
        add_files(survey, folder, false, diagnostics);
        add_files(survey, folder, true, diagnostics);
    }
    check_ends(survey->traces, diagnostics);
    warn_of_sum(folders, diagnostics);
    return survey->traces->len || !diagnostics->damaged || diagnostics_give_up(diagnostics);
}

void survey_clear(struct survey *survey)
{
    g_hash_table_unref(survey->by_id);
    g_ptr_array_unref(survey->traces);
    g_free(survey->foreign_event);
}

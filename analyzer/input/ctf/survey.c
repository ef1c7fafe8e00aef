#include "analyzer/input/ctf/survey.h"

#include "analyzer/base/message.h"
#include "analyzer/input/ctf/graph.h"
#include "analyzer/input/ctf/repair/truncated_streams.h"
#include "analyzer/input/ctf/running.h"
#include "tracepoints/table/summary.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

struct trace *survey_find(const struct survey *survey, uint64_t id)
{
    return id_map_find(&survey->traces, id);
}

static uint64_t id_of(const struct metadata *metadata, const char *folder)
{
    return metadata->has_uuid ? trace_id(metadata->uuid) : string_pool_index(folder) + 1;
}

/* Leaves `*trace` NULL where the folder's metadata is of no use. */
static bool add_metadata(struct survey *survey, const char *folder, struct reader *reader, struct trace **trace)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/metadata", folder);
    struct metadata metadata;
    const char *problem = metadata_load(path, &metadata);
    if (metadata.ctf2 && !graph_reads_ctf2()) {
        problem = "it is CTF 2, which needs babeltrace 2.1 or later: read it on a host that has that, or record with "
                  "`lttng create --trace-format=ctf-1.8`";
        free(metadata.text);
        metadata.text = NULL;
    }
    bool ok = !problem || diagnostics_damage(reader->diagnostics, "cannot read %s%s: %s",
                                             metadata.text ? "all of " : "", path, problem);
    if (!metadata.text)
        return ok;
    *trace = id_map_get(&survey->traces, id_of(&metadata, folder), sizeof **trace);
    if (*trace && (!(*trace)->folder || strlen(metadata.text) > strlen((*trace)->metadata.text))) {
        free((*trace)->metadata.text);
        (*trace)->metadata = metadata;
        (*trace)->folder = folder;
    } else {
        free(metadata.text);
    }
    return (*trace || OUT_OF_MEMORY()) && ok;
}

/* LTTng's index is the only witness of a file that was cut between two packets. */
static uint64_t indexed_packets(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return 0;
    uint32_t header[4]; /* magic, major, minor, the size of an entry */
    struct stat status;
    bool ok = fread(header, sizeof header, 1, file) == 1 && fstat(fileno(file), &status) == 0 &&
              be32toh(header[0]) == UINT32_C(0xc1f1dcc1) && header[3];
    fclose(file);
    return ok ? ((uint64_t)status.st_size - sizeof header) / be32toh(header[3]) : 0;
}

static bool is_regular(const char *path, uint64_t *size)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *size = (uint64_t)status.st_size;
    return true;
}

static bool judge_file(const struct stream_file *file, uint64_t indexed, struct reader *reader)
{
    uint64_t kept = 0;
    for (size_t i = 0; i < file->packets.count; i++)
        kept += file->packets.items[i].size;
    if (!file->whole && !kept)
        return diagnostics_damage(reader->diagnostics, "%s has no whole packet of this trace, and was left out",
                                  file->path);
    if (!file->whole)
        return diagnostics_damage(reader->diagnostics, "%s is cut short or damaged: %s left out, and %s kept",
                                  file->path, count_text(file->size - kept, "byte").text,
                                  count_text(file->packets.count, "whole packet").text);
    if (indexed > file->packets.count)
        return diagnostics_damage(reader->diagnostics,
                                  "%s is cut short: it has %zu of the %" PRIu64 " packets in its index", file->path,
                                  file->packets.count, indexed);
    return true;
}

/* `trace` is NULL in a folder without metadata, whose files may be of another folder's trace. */
static bool add_file(struct survey *survey, struct trace *trace, const char *folder, const char *name,
                     struct reader *reader)
{
    char path[PATH_MAX];
    uint64_t size;
    snprintf(path, sizeof path, "%s/index/%s.idx", folder, name);
    uint64_t indexed = is_regular(path, &size) ? indexed_packets(path) : 0; /* first: both files may be growing */
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (!is_regular(path, &size))
        return !indexed || diagnostics_damage(reader->diagnostics, "%s is missing, though it has an index", path);
    trace = trace ? trace : survey_find(survey, packets_trace_of(path));
    if (!trace)
        return true;
    struct stream_file *file = LIST_ADD(trace->files);
    if (file)
        *file =
            (struct stream_file){.path = string_pool_add(&survey->found.pool, path), .size = size, .indexed = indexed};
    if (!file || !file->path)
        return OUT_OF_MEMORY();
    if (!packets_scan(file, &trace->metadata))
        return diagnostics_damage(reader->diagnostics, "cannot read %s: %s", path, strerror(errno));
    return judge_file(file, trace->metadata.lttng_packets ? indexed : 0, reader);
}

static int may_be_stream(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "metadata") != 0;
}

/* The name of a stream that has an index and no file, or NULL. */
static const char *lost_stream(const char *folder, char *index_name)
{
    char path[PATH_MAX];
    char *suffix = strrchr(index_name, '.');
    if (suffix)
        *suffix = '\0';
    snprintf(path, sizeof path, "%s/%s", folder, index_name);
    struct stat status;
    return stat(path, &status) == 0 ? NULL : index_name;
}

static bool add_listed(struct survey *survey, struct trace *trace, const char *folder, bool by_index,
                       struct reader *reader)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, by_index ? "/index" : "");
    struct dirent **entries;
    int count = scandir(path, &entries, may_be_stream, alphasort);
    if (count < 0)
        return by_index || diagnostics_damage(reader->diagnostics, "cannot read %s: %s", path, strerror(errno));
    bool ok = true;
    for (int i = 0; i < count; i++) {
        const char *name = by_index ? lost_stream(folder, entries[i]->d_name) : entries[i]->d_name;
        ok = ok && (!name || add_file(survey, trace, folder, name, reader));
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool note_running_session(const struct trace *trace, struct reader *reader)
{
    const struct stream_file *file = running_stream(trace);
    return !file || diagnostics_damage(reader->diagnostics,
                                       "%s is still being written, and the session holds the newest events: "
                                       "`lttng stop` it first, or `lttng rotate` and read the chunk",
                                       file->path);
}

static bool add_folders(struct survey *survey, struct trace **owners, struct reader *reader)
{
    const char *const *folders = survey->found.folders.items;
    bool ok = true;
    for (size_t i = 0; ok && i < survey->found.folders.count; i++)
        ok = add_metadata(survey, folders[i], reader, &owners[i]);
    for (size_t i = 0; ok && i < survey->found.folders.count; i++)
        ok = add_listed(survey, owners[i], folders[i], false, reader) &&
             add_listed(survey, owners[i], folders[i], true, reader);
    for (size_t i = 0; ok && i < survey->traces.all.count; i++)
        ok = note_running_session(survey->traces.all.items[i], reader);
    bool explained = reader->diagnostics->damaged; /* a cut file and a running session lack their tails too */
    for (size_t i = 0; ok && !explained && i < survey->traces.all.count; i++)
        ok = tails_check(survey->traces.all.items[i], reader);
    return ok;
}

bool survey_inputs(struct survey *survey, char *const *inputs, struct reader *reader)
{
    for (; *inputs; inputs++)
        if (!find_traces(*inputs, &survey->found, reader))
            return false;
    struct trace **owners = calloc(survey->found.folders.count, sizeof *owners);
    bool ok = owners ? add_folders(survey, owners, reader) : OUT_OF_MEMORY();
    free(owners);
    return ok && (survey->traces.all.count || diagnostics_give_up(reader->diagnostics));
}

void survey_clear(struct survey *survey)
{
    for (size_t i = 0; i < survey->traces.all.count; i++) {
        struct trace *trace = survey->traces.all.items[i];
        for (size_t j = 0; j < trace->files.count; j++)
            free(trace->files.items[j].packets.items);
        free(trace->files.items);
        free(trace->metadata.text);
    }
    id_map_clear(&survey->traces);
    found_traces_clear(&survey->found);
}

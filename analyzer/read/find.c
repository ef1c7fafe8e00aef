#include "analyzer/read/find.h"

#include "analyzer/message.h"

#include <endian.h>
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The header of a metadata packet, as the CTF specification lays it out. */
enum { PACKET_MAGIC = 0x75d11d57, PACKET_SIZE_AT = 28, PACKET_MAJOR_AT = 35, PACKET_HEADER_SIZE = 37 };
enum { CTF2_RECORD_SEPARATOR = 0x1e };

struct search {
    struct found_traces *found;
    struct analysis *analysis;
    size_t usable;
    const char *problem; /* the first warning */
};

static uint32_t word_at(const unsigned char *header, size_t at, bool big_endian)
{
    uint32_t word;
    memcpy(&word, header + at, sizeof word);
    return big_endian ? be32toh(word) : le32toh(word);
}

/* babeltrace2 never returns from metadata that ends inside a packet, so that is caught here. */
static const char *check_packets(FILE *file, off_t size)
{
    static const char ctf2[] = "it is CTF 2, which this build does not read: use LTTng 2.14 or older, or CTF 1.8";
    unsigned char header[PACKET_HEADER_SIZE] = {0};
    for (off_t at = 0; at < size;) {
        size_t length = fseeko(file, at, SEEK_SET) == 0 ? fread(header, 1, sizeof header, file) : 0;
        bool big_endian = word_at(header, 0, true) == PACKET_MAGIC;
        bool packet = big_endian || word_at(header, 0, false) == PACKET_MAGIC;
        if (!at && !packet)
            return header[0] == CTF2_RECORD_SEPARATOR ? ctf2 : NULL; /* plain text */
        uint32_t packet_size = word_at(header, PACKET_SIZE_AT, big_endian) / CHAR_BIT;
        if (length < sizeof header || !packet || packet_size < sizeof header || packet_size > size - at)
            return "its metadata is cut short or damaged; if the session still runs, `lttng stop` it first";
        if (header[PACKET_MAJOR_AT] > 1)
            return ctf2;
        at += packet_size;
    }
    return NULL;
}

static const char *check_metadata(const FTSENT *entry)
{
    if (!entry->fts_statp->st_size)
        return "its metadata is empty, as while the session runs: `lttng stop` or `lttng destroy` it first";
    FILE *file = fopen(entry->fts_path, "rbe");
    if (!file)
        return strerror(errno);
    const char *problem = check_packets(file, entry->fts_statp->st_size);
    fclose(file);
    return problem;
}

static bool pass_over(struct search *search, const char *path, const char *problem)
{
    struct analysis *analysis = search->analysis;
    analysis->damaged = true;
    if (!analysis_warn(analysis, "cannot read %s: %s", path, problem))
        return false;
    if (!search->problem)
        search->problem = analysis->warnings.items[analysis->warnings.count - 1];
    return true;
}

static bool add_trace(struct search *search, const FTSENT *metadata)
{
    char folder[PATH_MAX];
    char real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", metadata->fts_pathlen - metadata->fts_namelen, metadata->fts_path);
    const char *problem = realpath(folder, real) ? check_metadata(metadata) : strerror(errno);
    if (problem)
        return pass_over(search, folder, problem);
    search->usable++;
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
            ok = pass_over(search, entry->fts_path, strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F && strcmp(entry->fts_name, "metadata") == 0)
            ok = add_trace(search, entry);
    }
    fts_close(tree);
    return ok;
}

bool find_traces(const char *input, struct found_traces *found, struct analysis *analysis)
{
    struct stat status;
    if (stat(input, &status) != 0)
        return FAILED("cannot read %s: %s%s", input, strerror(errno),
                      errno == ENOENT ? "; name the folder that `lttng create --output` was given" : "");
    if (!S_ISDIR(status.st_mode))
        return FAILED("%s is a file, and a trace is a folder: name the one that `lttng create --output` was given",
                      input);
    struct search search = {.found = found, .analysis = analysis};
    if (!walk(&search, input))
        return false;
    if (search.usable)
        return true;
    if (search.problem)
        return FAILED("%s", search.problem);
    return FAILED("%s holds no trace: LTTng writes one only if a program that uses libinfer runs after "
                  "`lttng enable-event -u 'infer:*'` and `lttng start`, where it can reach that session's daemon",
                  input);
}

void found_traces_clear(struct found_traces *found)
{
    string_pool_clear(&found->pool);
    free(found->folders.items);
}

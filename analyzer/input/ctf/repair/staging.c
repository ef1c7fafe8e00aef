#include "analyzer/input/ctf/repair/staging.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const char *path)
{
    return FAILED("cannot write %s: %s; set TMPDIR to a folder with room", path, strerror(errno));
}

static bool make_root(struct mirror *mirror)
{
    const char *parent = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/infer-read-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(path))
        return cannot_write(path);
    mirror->root = strdup(path);
    if (!mirror->root)
        rmdir(path);
    return mirror->root || OUT_OF_MEMORY();
}

bool mirror_add_trace(struct mirror *mirror, const struct trace *trace)
{
    if (!mirror->root && !make_root(mirror))
        return false;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%zu", mirror->root, mirror->traces);
    if (mkdir(path, S_IRWXU) != 0)
        return cannot_write(path);
    snprintf(path, sizeof path, "%s/%zu/metadata", mirror->root, mirror->traces++);
    mirror->has_ctf2 |= trace->metadata.ctf2;
    FILE *file = fopen(path, "we");
    if (!file)
        return cannot_write(path);
    bool written = fprintf(file, "%s\n", trace->metadata.text) > 0;
    return (fclose(file) == 0 && written) || cannot_write(path);
}

/* A source that has shrunk meanwhile gives a short copy, which the decoder then refuses. */
static bool copy_packet(int to, int from, const struct packet *packet)
{
    off_t at = (off_t)packet->offset;
    off_t end = at + (off_t)packet->size;
    ssize_t sent = 1;
    while (at < end && sent > 0)
        sent = sendfile(to, from, &at, (size_t)(end - at));
    return sent >= 0;
}

static bool copy_packets(const char *path, const struct stream_file *file, size_t first, size_t end)
{
    int from = open(file->path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return true; /* likewise */
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool ok = to >= 0;
    for (size_t i = first; ok && i < end; i++)
        ok = file->packets.items[i].bad || copy_packet(to, from, &file->packets.items[i]);
    ok = ok || cannot_write(path);
    if (to >= 0)
        close(to);
    close(from);
    return ok;
}

bool mirror_add_packets(struct mirror *mirror, const struct stream_file *file, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        if (!file->packets.items[i].bad) {
            count++;
            mirror->bytes += file->packets.items[i].size;
        }
    }
    if (!count)
        return true;
    mirror->packets += count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%zu/%zu", mirror->root, mirror->traces - 1, mirror->files++);
    if (file->whole && count == file->packets.count)
        return symlink(file->path, path) == 0 || cannot_write(path);
    return copy_packets(path, file, first, end);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void mirror_clear(struct mirror *mirror)
{
    if (mirror->root)
        nftw(mirror->root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(mirror->root);
    *mirror = (struct mirror){0};
}

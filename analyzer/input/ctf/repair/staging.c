#include "analyzer/input/ctf/repair/staging.h"

#include "analyzer/base/message.h"
#include "analyzer/lttng/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool cannot_write(const char *path)
{
    return FAILED("cannot write %s: %s; set TMPDIR to a folder with room", path, strerror(errno));
}

/* A trace that filled its disk has often left no room in TMPDIR either. */
static const char *find_room(void)
{
    enum { LEAST_BYTES = 1 << 20 };
    struct statvfs disk;
    bool full = statvfs(g_get_tmp_dir(), &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize < LEAST_BYTES;
    return full ? "/dev/shm" : g_get_tmp_dir();
}

bool staging_add_trace(struct staging *staging, const struct trace *trace)
{
    if (!staging->root) {
        g_autofree char *root = g_build_filename(find_room(), "infer-read-XXXXXX", NULL);
        if (!g_mkdtemp(root))
            return cannot_write(root);
        staging->root = g_steal_pointer(&root);
    }
    g_autofree char *folder = staging_folder(staging, staging->traces++);
    g_autofree char *path = g_build_filename(folder, "metadata", NULL);
    g_autofree char *text = g_strconcat(trace->metadata.text, "\n", NULL);
    staging->latest_id = trace->id;
    staging->has_ctf2 |= trace->metadata.ctf2;
    return (mkdir(folder, S_IRWXU) == 0 &&
            g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, S_IRUSR | S_IWUSR, NULL)) ||
           cannot_write(path);
}

char *staging_folder(const struct staging *staging, size_t trace)
{
    return g_strdup_printf("%s/%zu", staging->root, trace);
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
        ok = packet_at(file, i)->bad || copy_packet(to, from, packet_at(file, i));
    ok = ok || cannot_write(path);
    if (to >= 0)
        close(to);
    close(from);
    return ok;
}

bool staging_add_packets(struct staging *staging, const struct stream_file *file, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        if (!packet_at(file, i)->bad) {
            count++;
            staging->bytes += packet_at(file, i)->size;
        }
    }
    if (!count)
        return true;
    staging->packets += count;
    g_autofree char *path = g_strdup_printf("%s/%zu/%zu", staging->root, staging->traces - 1, staging->files++);
    if (file->whole && count == file->packets->len)
        return symlink(file->path, path) == 0 || cannot_write(path);
    return copy_packets(path, file, first, end);
}

void staging_clear(struct staging *staging)
{
    if (staging->root)
        folder_remove(staging->root);
    g_free(staging->root);
    *staging = (struct staging){0};
}

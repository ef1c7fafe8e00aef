/* Fills the scratch folder that babeltrace2 is given in place of the inputs: plain metadata, links to the sound stream
 * files, and copies of the others' whole packets. */
#include "analyzer/base/message.h"
#include "analyzer/input/ctf/decoder.h"
#include "analyzer/lttng/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void cannot_write(struct staging *staging, const char *path)
{
    if (!staging->failed)
        say("cannot write %s: %s; set TMPDIR to a folder with room", path, strerror(errno));
    staging->failed = true;
}

/* A trace that filled its disk has often left no room in TMPDIR either. */
static const char *find_room(void)
{
    enum { LEAST_BYTES = 1 << 20 };
    struct statvfs disk;
    bool full = statvfs(g_get_tmp_dir(), &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize < LEAST_BYTES;
    return full ? "/dev/shm" : g_get_tmp_dir();
}

void staging_add_trace(struct staging *staging, const struct trace *trace)
{
    if (!staging->root) {
        g_autofree char *root = g_build_filename(find_room(), "infer-read-XXXXXX", NULL);
        if (!g_mkdtemp(root)) {
            cannot_write(staging, root);
            return;
        }
        staging->root = g_steal_pointer(&root);
    }
    g_autofree char *folder = staging_folder(staging, staging->traces++);
    g_autofree char *path = g_build_filename(folder, "metadata", NULL);
    g_autofree char *text = g_strconcat(trace->metadata.text, "\n", NULL);
    staging->latest_id = trace->id;
    staging->has_ctf2 |= trace->metadata.ctf2;
    if (mkdir(folder, S_IRWXU) != 0 ||
        !g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, S_IRUSR, NULL))
        cannot_write(staging, path);
}

char *staging_folder(const struct staging *staging, size_t trace)
{
    return g_strdup_printf("%s/%zu", staging->root, trace);
}

/* A source that has shrunk or gone meanwhile gives a short copy or none, which is found when it is decoded. */
static bool copy_packets(const char *path, const struct stream_file *file, size_t first, size_t end)
{
    int from = open(file->path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return true;
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    ssize_t sent = to < 0 ? -1 : 1;
    for (size_t i = first; i < end; i++) {
        const struct packet *packet = packet_at(file, i);
        off_t stop = (off_t)(packet->offset + packet->size);
        for (off_t at = (off_t)packet->offset; !packet->bad && at < stop && sent > 0;)
            sent = sendfile(to, from, &at, (size_t)(stop - at));
    }
    if (to >= 0)
        close(to);
    close(from);
    return sent >= 0;
}

void staging_add_packets(struct staging *staging, const struct stream_file *file, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        if (!packet_at(file, i)->bad) {
            count++;
            staging->bytes += packet_at(file, i)->size;
        }
    }
    if (!count || staging->failed)
        return;
    staging->packets += count;
    g_autofree char *path = g_strdup_printf("%s/%zu/%zu", staging->root, staging->traces - 1, staging->files++);
    bool is_sound = file->whole && count == file->packets->len;
    if (is_sound ? symlink(file->path, path) != 0 : !copy_packets(path, file, first, end))
        cannot_write(staging, path);
}

void staging_remove(struct staging *staging)
{
    if (staging->root)
        folder_remove(staging->root);
    g_clear_pointer(&staging->root, g_free);
}

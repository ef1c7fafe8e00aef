/* Finds the whole packets of a stream file by their headers. What is inside them is babeltrace2's business. */
#include "analyzer/input/ctf/survey.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

/* LTTng's packet header and context on a 64-bit little-endian host. Sizes are in bits.
 * A 32-bit cpu_id follows, unless all CPUs share the buffer. No event is as short as that. */
struct header {
    uint32_t magic;
    unsigned char uuid[UUID_SIZE];
    uint32_t class;
    uint64_t instance;
    uint64_t begin;
    uint64_t end;
    uint64_t content_size;
    uint64_t packet_size;
    uint64_t sequence;
    uint64_t discarded;
};

#define PACKET_MAGIC UINT32_C(0xc1fc1fc1)
#define INDEX_MAGIC UINT32_C(0xc1f1dcc1)

/* LTTng pads a packet to whole pages, so after damage the next one is at a multiple of this. */
enum { PAGE = 4096 };

/* A packet is full where less than 1/128 of it is free. In a default buffer, that is the size of our largest event. */
enum { FULL_WITHIN = 128 };

/* Returns the size of the whole file, or 0 where it does not have so many bytes. */
static uint64_t read_start(const char *path, void *start, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    off_t end = pread(fd, start, size, 0) == (ssize_t)size ? lseek(fd, 0, SEEK_END) : 0;
    close(fd);
    return end < (off_t)size ? 0 : (uint64_t)end;
}

uint64_t packets_trace_of(const char *path)
{
    struct header header;
    return read_start(path, &header, sizeof header) && le32toh(header.magic) == PACKET_MAGIC ? trace_id(header.uuid)
                                                                                             : 0;
}

uint64_t packets_in_index(const char *path)
{
    uint32_t header[4]; /* magic, major, minor, the size of an entry */
    uint64_t size = read_start(path, header, sizeof header);
    return size && be32toh(header[0]) == INDEX_MAGIC && header[3] ? (size - sizeof header) / be32toh(header[3]) : 0;
}

static bool read_packet(int fd, uint64_t offset, struct stream_file *file, const unsigned char *uuid,
                        struct packet *packet)
{
    struct header header;
    if (pread(fd, &header, sizeof header, (off_t)offset) != sizeof header || le32toh(header.magic) != PACKET_MAGIC ||
        memcmp(header.uuid, uuid, UUID_SIZE) != 0)
        return false;
    uint64_t bits = le64toh(header.packet_size);
    uint64_t content_bits = le64toh(header.content_size);
    uint64_t stream = stream_id(trace_id(uuid), le32toh(header.class), le64toh(header.instance));
    *packet = (struct packet){
        .file = file,
        .offset = offset,
        .size = bits / CHAR_BIT,
        .header = {stream, le64toh(header.sequence), le64toh(header.discarded), le64toh(header.begin),
                   le64toh(header.end)},
        .full = (bits & (bits - 1)) == 0 && content_bits > bits - bits / FULL_WITHIN,
    };
    file->has_events |= content_bits > (sizeof header + sizeof(uint32_t)) * CHAR_BIT;
    return bits % CHAR_BIT == 0 && content_bits >= sizeof header * CHAR_BIT && content_bits <= bits &&
           packet->size <= file->size - offset && packet->header.begin_ns <= packet->header.end_ns;
}

static bool follows(const struct packet_counters *before, const struct packet_counters *packet)
{
    return packet->stream == before->stream && packet->begin_ns >= before->end_ns &&
           packet->sequence > before->sequence && packet->discarded >= before->discarded;
}

static void scan(int fd, struct stream_file *file, const unsigned char *uuid)
{
    GArray *packets = file->packets;
    for (uint64_t offset = 0; offset < file->size;) {
        struct packet packet;
        if (!read_packet(fd, offset, file, uuid, &packet)) {
            file->whole = false;
            offset += PAGE - offset % PAGE;
            continue;
        }
        offset += packet.size;
        if (!packets->len || follows(&packet_at(file, packets->len - 1)->header, &packet.header)) {
            g_array_append_val(packets, packet);
        } else { /* it is not known which of the two is wrong, so neither is kept */
            g_array_set_size(packets, packets->len - 1);
            file->whole = false;
        }
    }
}

struct stream_file *stream_file_scan(const char *path, uint64_t size, const struct metadata *metadata)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stream_file *file = g_new(struct stream_file, 1);
    *file = (struct stream_file){g_strdup(path), size, g_array_new(false, false, sizeof(struct packet)), .whole = true};
    if (metadata->lttng_packets) {
        scan(fd, file, metadata->uuid);
    } else if (size) { /* in another layout, the file stands or falls as one */
        g_array_append_vals(file->packets, &(struct packet){file, .size = size}, 1);
        file->has_events = true;
    }
    close(fd);
    return file;
}

void stream_file_free(void *data)
{
    struct stream_file *file = data;
    g_free(file->path);
    g_array_unref(file->packets);
    g_free(file);
}

#include "analyzer/input/ctf/packets.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* LTTng's packet header and context on a 64-bit little-endian host. Sizes are in bits. */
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

/* LTTng pads a packet to whole pages, so after damage the next one is at a multiple of this. */
enum { PAGE = 4096 };

/* One part in so many of a default buffer holds our largest event. */
enum { FULL_WITHIN = 128 };

static bool read_header(int fd, uint64_t offset, struct header *header)
{
    return pread(fd, header, sizeof *header, (off_t)offset) == sizeof *header && le32toh(header->magic) == PACKET_MAGIC;
}

uint64_t packets_trace_of(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct header header;
    bool found = read_header(fd, 0, &header);
    close(fd);
    return found ? trace_id(header.uuid) : 0;
}

static bool read_packet(int fd, uint64_t offset, uint64_t limit, const unsigned char *uuid, struct packet *packet)
{
    struct header header;
    if (!read_header(fd, offset, &header) || memcmp(header.uuid, uuid, UUID_SIZE) != 0)
        return false;
    uint64_t bits = le64toh(header.packet_size);
    uint64_t content_bits = le64toh(header.content_size);
    *packet = (struct packet){
        .stream = stream_id(trace_id(uuid), le32toh(header.class), le64toh(header.instance)),
        .offset = offset,
        .size = bits / CHAR_BIT,
        .begin = le64toh(header.begin),
        .end = le64toh(header.end),
        .sequence = le64toh(header.sequence),
        .discarded = le64toh(header.discarded),
        .full = (bits & (bits - 1)) == 0 && content_bits > bits - bits / FULL_WITHIN,
    };
    return bits % CHAR_BIT == 0 && content_bits > sizeof header * CHAR_BIT && content_bits <= bits &&
           packet->size <= limit - offset && packet->begin <= packet->end;
}

static bool follows(const struct packet *before, const struct packet *packet)
{
    return packet->stream == before->stream && packet->begin >= before->end && packet->sequence > before->sequence &&
           packet->discarded >= before->discarded;
}

/* Of two packets that disagree it is not known which is wrong, so neither is kept. */
static bool add_packet(struct stream_file *file, const struct packet *packet)
{
    if (file->packets.count && !follows(&file->packets.items[file->packets.count - 1], packet)) {
        file->packets.count--;
        file->whole = false;
        return true;
    }
    struct packet *slot = LIST_ADD(file->packets);
    if (slot)
        *slot = *packet;
    return slot;
}

static bool scan(int fd, struct stream_file *file, const unsigned char *uuid)
{
    for (uint64_t offset = 0; offset < file->size;) {
        struct packet packet;
        if (!read_packet(fd, offset, file->size, uuid, &packet)) {
            file->whole = false;
            offset += PAGE - offset % PAGE;
            continue;
        }
        if (!add_packet(file, &packet))
            return false;
        offset += packet.size;
    }
    return true;
}

bool packets_scan(struct stream_file *file, const struct metadata *metadata)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    file->whole = true;
    /* In another layout, the file stands or falls as one. */
    bool ok = metadata->lttng_packets ? scan(fd, file, metadata->uuid)
                                      : !file->size || add_packet(file, &(struct packet){.size = file->size});
    close(fd);
    return ok;
}

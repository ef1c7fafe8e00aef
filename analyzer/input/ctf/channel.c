#include "analyzer/input/ctf/channel.h"

#include "tracepoints/base/support.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SLOTS = 4, SLOT_BYTES = 128 << 10, ALL_BYTES = SLOTS * SLOT_BYTES };
enum { READER, WRITER };

static char *slot_of(const struct channel *channel)
{
    return channel->slots + channel->turn % SLOTS * SLOT_BYTES;
}

static bool tell(int fd, size_t size)
{
    return send(fd, &size, sizeof size, MSG_NOSIGNAL) == sizeof size;
}

/* 0 where the other side has gone. */
static size_t hear(int fd)
{
    size_t size = 0;
    ssize_t got;
    /* A writer that ends with answers unread resets the socket; what it sent before is still there. */
    while ((got = recv(fd, &size, sizeof size, MSG_WAITALL)) < 0 && (errno == EINTR || errno == ECONNRESET))
        continue;
    return got == sizeof size && size <= SLOT_BYTES ? size : 0;
}

static ssize_t write_slots(void *cookie, const char *bytes, size_t size)
{
    struct channel *channel = cookie;
    for (size_t done = 0, part; done < size; done += part, channel->turn++) {
        part = min_u64(size - done, SLOT_BYTES);
        if (channel->turn >= SLOTS && !hear(channel->ends[WRITER]))
            return 0;
        memcpy(slot_of(channel), bytes + done, part);
        if (!tell(channel->ends[WRITER], part))
            return 0;
    }
    return (ssize_t)size;
}

static ssize_t read_slot(void *cookie, char *bytes, size_t size)
{
    struct channel *channel = cookie;
    if (!channel->size)
        channel->size = hear(channel->ends[READER]);
    size_t part = min_u64(size, channel->size - channel->taken);
    memcpy(bytes, slot_of(channel) + channel->taken, part);
    channel->taken += part;
    if (part && channel->taken == channel->size) {
        tell(channel->ends[READER], channel->size); /* the writer may have finished */
        channel->size = channel->taken = 0;
        channel->turn++;
    }
    return (ssize_t)part;
}

bool channel_create(struct channel *channel)
{
    void *slots = mmap(NULL, ALL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *channel = (struct channel){.slots = slots == MAP_FAILED ? NULL : slots, .ends = {-1, -1}};
    return channel->slots && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel->ends) == 0;
}

static void close_end(struct channel *channel, int end)
{
    if (channel->ends[end] >= 0)
        close(channel->ends[end]);
    channel->ends[end] = -1;
}

FILE *channel_open(struct channel *channel, bool writing)
{
    static char buffer[SLOT_BYTES];
    close_end(channel, writing ? READER : WRITER);
    FILE *file = fopencookie(channel, writing ? "w" : "r", (cookie_io_functions_t){read_slot, write_slots, NULL, NULL});
    if (file)
        setvbuf(file, buffer, _IOFBF, sizeof buffer);
    return file;
}

void channel_close(struct channel *channel)
{
    close_end(channel, READER);
    close_end(channel, WRITER);
    if (channel->slots)
        munmap(channel->slots, ALL_BYTES);
}

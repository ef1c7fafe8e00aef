#include "analyzer/input/ctf/records.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* A slot is sent once it is half full. The largest record fits in the other half. */
enum { SLOTS = 4, SLOT_BYTES = 272 << 10, ALL_BYTES = SLOTS * SLOT_BYTES };
_Static_assert(sizeof(struct record) + (size_t)RECORD_MAX_TEXTS * RECORD_MAX_TEXT +
                       RECORD_MAX_WORDS * sizeof(uint64_t) <=
                   SLOT_BYTES / 2,
               "a slot is too small");

enum { READER, WRITER };

static struct record *current(const struct record_queue *queue)
{
    return (struct record *)(queue->slots + queue->turn % SLOTS * SLOT_BYTES + queue->at);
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

pid_t queue_fork(struct record_queue *queue)
{
    *queue = (struct record_queue){mmap(NULL, ALL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                                   .sockets = {-1, -1}};
    if (queue->slots == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, queue->sockets) != 0)
        return -1;
    pid_t child = fork();
    close(queue->sockets[child ? WRITER : READER]);
    return child;
}

void queue_close(struct record_queue *queue)
{
    if (queue->sockets[READER] >= 0)
        close(queue->sockets[READER]);
    if (queue->slots != MAP_FAILED)
        munmap(queue->slots, ALL_BYTES);
}

void queue_flush(struct record_queue *queue)
{
    if (!tell(queue->sockets[WRITER], queue->end) || (++queue->turn >= SLOTS && !hear(queue->sockets[WRITER])))
        _exit(0);
    queue->end = 0;
}

struct record *queue_add(struct record_queue *queue, enum record_type type)
{
    if (queue->end > SLOT_BYTES / 2)
        queue_flush(queue);
    queue->at = queue->end;
    queue->end += sizeof(struct record);
    struct record *record = memset(current(queue), 0, sizeof *record);
    record->type = type;
    record->size = sizeof *record;
    return record;
}

uint64_t *queue_add_words(struct record_queue *queue, size_t count)
{
    struct record *record = current(queue);
    uint64_t *words = (uint64_t *)((char *)record + record->size);
    record->size += count * sizeof *words;
    queue->end += count * sizeof *words;
    return words;
}

const char *queue_add_text(struct record_queue *queue, const char *text)
{
    size_t length = strnlen(text, RECORD_MAX_TEXT - 1);
    char *copy = memcpy(queue_add_words(queue, length / sizeof(uint64_t) + 1), text, length);
    copy[length] = '\0';
    return copy;
}

const struct record *queue_next(struct record_queue *queue)
{
    if (queue->end)
        queue->at += current(queue)->size;
    if (queue->end && queue->at >= queue->end) {
        tell(queue->sockets[READER], queue->end); /* the writer may have finished */
        queue->turn++;
        queue->at = queue->end = 0;
    }
    if (!queue->end)
        queue->end = hear(queue->sockets[READER]);
    return queue->end ? current(queue) : NULL;
}

/* Starts the child that decodes, and carries its records to the analyzer. */
#include "analyzer/input/ctf/decoder.h"

#include "analyzer/base/message.h"
#include "analyzer/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* The limit is on CPU time, which a busy host does not use up. */
enum { BASE_SECONDS = 10, BYTES_PER_SECOND = 2 << 20 };

/* A message is sent once it has so many bytes. With the largest record on top, it fits a socket's default buffer. */
enum { MESSAGE_BYTES = 64 << 10 };
enum { RECORD_MAX_BYTES = sizeof(struct record) + RECORD_MAX_TEXTS * (size_t)RECORD_MAX_TEXT + RECORD_MAX_WORDS * 8UL };

/* The child builds records here, and the parent receives them at the same address, so their pointers hold in both. */
static _Alignas(struct record) char message[MESSAGE_BYTES + RECORD_MAX_BYTES];
static size_t message_size;
static struct record *latest;
static int to_parent;

static sigset_t held;
static char problem[512];

static void send_message(void)
{
    if (TEMP_FAILURE_RETRY(send(to_parent, message, message_size, MSG_NOSIGNAL)) < 0)
        _exit(EXIT_FAILURE);
    message_size = 0;
}

struct record *record_add(enum record_type type)
{
    if (message_size > MESSAGE_BYTES)
        send_message();
    latest = (struct record *)(message + message_size);
    *latest = (struct record){type, .size = sizeof *latest};
    message_size += sizeof *latest;
    return latest;
}

uint64_t *record_add_words(size_t count)
{
    uint64_t *words = (uint64_t *)(message + message_size);
    latest->size += count * sizeof *words;
    message_size += count * sizeof *words;
    return words;
}

const char *record_add_text(const char *text)
{
    size_t length = strnlen(text, RECORD_MAX_TEXT - 1);
    char *copy = memcpy(record_add_words(length / sizeof(uint64_t) + 1), text, length);
    copy[length] = '\0';
    return copy;
}

static _Noreturn void run_child(const struct staging *staging, enum decode_job job)
{
    struct rlimit files; /* a trace has a stream for each CPU, and all are open at once */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    rlim_t seconds = BASE_SECONDS + staging->traces + staging->bytes / BYTES_PER_SECOND;
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds + 1});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigprocmask(SIG_UNBLOCK, &held, NULL);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* the library prints as it aborts, and not plain text */
    const char *failure = graph_run(staging, job);
    struct record *last = record_add(failure ? SENT_FAILURE : SENT_ALL);
    last->text = record_add_text(failure ? failure : "");
    send_message();
    _exit(EXIT_SUCCESS);
}

sigset_t decoder_hold_signals(void)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&held);
    for (size_t i = 0; i < LENGTH_OF(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, ending[i]);
    }
    sigset_t before;
    sigprocmask(SIG_BLOCK, &held, &before);
    return before;
}

static bool may_go_on(void)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &held);
    return sigisemptyset(&pending) || FAILED("interrupted");
}

static enum decode_result receive(int from_child, record_fn *take, void *user)
{
    g_strlcpy(problem, "it crashed, or did not finish", sizeof problem);
    for (ssize_t size = 1; may_go_on();) {
        if (size <= 0)
            return DECODE_FAILED;
        size = TEMP_FAILURE_RETRY(recv(from_child, message, sizeof message, 0));
        const struct record *record;
        for (ssize_t at = 0; at < size; at += (ssize_t)record->size) {
            record = (const struct record *)(message + at);
            if (record->type == SENT_ALL)
                return DECODE_DONE;
            if (record->type == SENT_FAILURE)
                g_strlcpy(problem, record->text, sizeof problem);
            else if (!take(user, record))
                return DECODE_STOPPED;
        }
    }
    return DECODE_STOPPED;
}

enum decode_result decoder_run(const struct staging *staging, enum decode_job job, record_fn *take, void *user)
{
    if (staging->failed)
        return DECODE_STOPPED;
    int sockets[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 ? fork() : -1;
    if (child == 0) {
        close(sockets[0]);
        to_parent = sockets[1];
        run_child(staging, job);
    }
    if (child < 0)
        say("cannot start a process to decode the trace: %s", strerror(errno));
    close(sockets[1]);
    enum decode_result result = child < 0 ? DECODE_STOPPED : receive(sockets[0], take, user);
    close(sockets[0]);
    process_end(child);
    return result;
}

const char *decoder_problem(void)
{
    return problem;
}

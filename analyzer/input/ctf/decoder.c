#include "analyzer/input/ctf/decoder.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The limit is on CPU time, which a busy host does not use up. */
enum { BASE_SECONDS = 10, BYTES_PER_SECOND = 2 << 20 };
enum { RECORDS_BETWEEN_CHECKS = 1024 };

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

bool decoder_open(struct decoder *decoder)
{
    sigemptyset(&decoder->held);
    for (size_t i = 0; i < LENGTH_OF(ending_signals); i++) {
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&decoder->held, ending_signals[i]);
    }
    decoder->holds_signals = sigprocmask(SIG_BLOCK, &decoder->held, &decoder->old_mask) == 0;
    return graph_classes_load(&decoder->classes);
}

void decoder_close(struct decoder *decoder)
{
    graph_classes_clear(&decoder->classes);
    if (decoder->holds_signals)
        sigprocmask(SIG_SETMASK, &decoder->old_mask, NULL);
}

static bool is_interrupted(const struct decoder *decoder)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &decoder->held);
    return !sigisemptyset(&pending) && !FAILED("interrupted");
}

/* A trace has a stream for each CPU, and all are open at once. */
static void set_limits(const struct staging *staging)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    rlim_t seconds = BASE_SECONDS + staging->traces + staging->bytes / BYTES_PER_SECOND;
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds + 1});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

static enum decode_result receive(struct decoder *decoder, struct record_queue *queue, record_fn *take, void *user)
{
    snprintf(decoder->problem, sizeof decoder->problem, "it crashed, or did not finish");
    const struct record *record;
    for (uint64_t count = 1; (record = queue_next(queue)); count++) {
        if (record->type == SENT_ALL)
            return DECODE_DONE;
        if (record->type == SENT_FAILURE)
            snprintf(decoder->problem, sizeof decoder->problem, "%s", record->text);
        else if (!take(user, record) || (count % RECORDS_BETWEEN_CHECKS == 0 && is_interrupted(decoder)))
            return DECODE_STOPPED;
    }
    return is_interrupted(decoder) ? DECODE_STOPPED : DECODE_FAILED;
}

enum decode_result decoder_run(struct decoder *decoder, const struct staging *staging, enum decode_job job,
                               record_fn *take, void *user)
{
    if (is_interrupted(decoder))
        return DECODE_STOPPED;
    struct record_queue queue;
    pid_t child = queue_fork(&queue);
    if (child == 0) {
        set_limits(staging);
        sigprocmask(SIG_UNBLOCK, &decoder->held, NULL);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* the library prints as it aborts, and not plain text */
        graph_send(&decoder->classes, staging, job, &queue);
        _exit(EXIT_SUCCESS);
    }
    enum decode_result result = DECODE_STOPPED;
    if (child < 0) {
        say("cannot start a process to decode the trace: %s", strerror(errno));
    } else {
        result = receive(decoder, &queue, take, user);
        kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    queue_close(&queue);
    return result;
}

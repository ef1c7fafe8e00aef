#include "examples/serve/completion.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { STREAM_BLOCK = 16 << 10, CLIENT_HUNG_UP = 499 };

struct MHD_Response *json_response(json_t *body)
{
    char *text = json_dumps(body, JSON_STYLE);
    json_decref(body);
    struct MHD_Response *response =
        text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;
    if (response)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    else
        free(text);
    return response;
}

/* Sleeps until the worker has something or the client hangs up. The client is not idle while it waits for us. */
static bool wait_for_news(struct completion *completion)
{
    struct MHD_Connection *connection = completion->connection;
    struct pollfd watched[] = {
        {MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, POLLRDHUP, 0},
        {completion->job.event, POLLIN, 0},
    };
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    poll(watched, 2, -1);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
    eventfd_read(completion->job.event, &(eventfd_t){0});
    return !watched[0].revents ||
           REFUSE(&completion->problem, CLIENT_HUNG_UP, NULL, NULL, "the client has closed its end of the connection");
}

/* Returns once there are events to send, or the reply has ended. */
static void advance(struct completion *completion)
{
    struct problem *problem = &completion->problem;
    while (!completion->ended && completion->events.size == 0) {
        struct piece *piece = wait_for_news(completion) ? job_take(&completion->job, problem) : NULL;
        for (struct piece *next; piece; piece = next) {
            next = piece->next;
            if (!problem->status)
                reply_add(&completion->reply, piece, &completion->events, problem);
            free(piece);
        }
        completion->ended = problem->status || completion->reply.finished == choice_count(&completion->params);
    }
}

/* The status has been sent, so a failure becomes the stream's last event. */
static ssize_t read_stream(void *user, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct completion *completion = user;
    struct bytes *events = &completion->events;
    if (completion->sent == events->size) {
        if (completion->ended)
            return MHD_CONTENT_READER_END_OF_STREAM;
        completion->sent = events->size = 0;
        advance(completion);
        const struct problem *problem = &completion->problem;
        if (problem->status == CLIENT_HUNG_UP || (problem->status && !append_event(events, problem_to_json(problem))))
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t size = events->size - completion->sent < room ? events->size - completion->sent : room;
    memcpy(out, events->data + completion->sent, size);
    completion->sent += size;
    return (ssize_t)size;
}

static struct MHD_Response *stream_response(struct completion *completion)
{
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, completion, NULL);
    if (response) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/event-stream; charset=utf-8");
        MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
        MHD_add_response_header(response, "X-Accel-Buffering", "no"); /* or nginx holds tokens back */
    }
    return response;
}

static bool begin(struct completion *completion, const struct served_model *model)
{
    struct job *job = &completion->job;
    struct reply *reply = &completion->reply;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    job->arrived_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    job->params = reply->params = &completion->params;
    job->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    uint64_t random[2];
    if (job->event < 0 || getentropy(random, sizeof random) != 0)
        return REFUSE(&completion->problem, MHD_HTTP_SERVICE_UNAVAILABLE, NULL, NULL, "cannot take a request: %m");
    completion->params.sampler.seed = random[0];
    snprintf(reply->id, sizeof reply->id, "%scmpl-%016" PRIx64, completion->params.endpoint == CHAT ? "chat" : "",
             random[1]);
    if (!job->id)
        job->id = reply->id;
    reply->model = model;
    reply->created = time(NULL);
    return true;
}

struct MHD_Response *completion_run(struct completion *completion, const struct served_model *model,
                                    struct worker *worker, struct bytes *body)
{
    struct problem *problem = &completion->problem;
    bool posted = begin(completion, model) && params_read(&completion->params, model, body, problem) &&
                  worker_post(worker, &completion->job, problem);
    free(body->data);
    *body = (struct bytes){0};
    if (posted)
        advance(completion);
    if (problem->status)
        return NULL;
    struct MHD_Response *response =
        completion->params.stream ? stream_response(completion) : json_response(reply_whole(&completion->reply));
    if (!response)
        (void)NO_MEMORY(problem);
    return response;
}

void completion_clear(struct completion *completion)
{
    if (completion->job.worker)
        job_drop(&completion->job);
    if (completion->job.params && completion->job.event >= 0)
        close(completion->job.event);
    reply_clear(&completion->reply);
    params_clear(&completion->params);
    free(completion->events.data);
}

#include "examples/serve/http.h"

#include "examples/common/cli.h"
#include "examples/serve/completion.h"

#include <ctype.h>
#include <strings.h>
#include <sys/resource.h>

enum { MAX_BODY = 16 << 20, SPARE_CONNECTIONS = 1024, OTHER_FILES = 128 };

/* Many clients read no reply until they have sent all. So a body that is refused is still read, up to this size. */
enum { MAX_DISCARDED = 8 * MAX_BODY };

/* Bodies over SMALL_BODY share a budget until their requests end. The connections bound the others. */
enum { SMALL_BODY = 256 << 10, MAX_LARGE_BODIES = 32 * MAX_BODY };

struct exchange {
    struct server *server;
    const struct route *route;
    bool counted;
    struct bytes body;
    uint64_t received, reserved;
    struct completion completion;
};

struct route {
    const char *path; /* one that ends in a slash is followed by a name */
    const char *method;
    struct MHD_Response *(*respond)(struct exchange *exchange, const char *name);
    enum endpoint endpoint;
    bool needs_no_key;
};

static struct MHD_Response *complete(struct exchange *exchange, const char *name)
{
    (void)name;
    exchange->completion.params.endpoint = exchange->route->endpoint;
    return completion_run(&exchange->completion, exchange->server->model, exchange->server->worker, &exchange->body);
}

static struct MHD_Response *tokenize(struct exchange *exchange, const char *name)
{
    (void)name;
    struct params *params = &exchange->completion.params;
    struct problem *problem = &exchange->completion.problem;
    params->endpoint = BOTH;
    bool valid = params_read(params, exchange->server->model, &exchange->body, problem) &&
                 (params->prompt_count == 1 || INVALID(problem, "prompt", "/tokenize takes one prompt"));
    return valid ? json_response(prompt_to_json(&params->prompts[0])) : NULL;
}

static struct MHD_Response *show_models(struct exchange *exchange, const char *name)
{
    const struct server *server = exchange->server;
    if (*name && strcmp(name, json_string_value(server->model->name)) != 0) {
        problem_set(&exchange->completion.problem, MHD_HTTP_NOT_FOUND, "model_not_found", "model",
                    "there is no model '%.100s': /v1/models lists the one that is served", name);
        return NULL;
    }
    json_t *model = json_pack("{s:O, s:s, s:I, s:s, s:i}", "id", server->model->name, "object", "model", "created",
                              (json_int_t)server->started, "owned_by", "infer", "max_model_len",
                              worker_health(server->worker).engine.longest);
    return json_response(*name ? model : json_pack("{s:s, s:[o]}", "object", "list", "data", model));
}

static struct MHD_Response *show_health(struct exchange *exchange, const char *name)
{
    (void)name;
    struct health health = worker_health(exchange->server->worker);
    return json_response(json_pack(
        "{s:s, s:i, s:i, s:i, s:i, s:I, s:I}", "status", "ok", "running", health.engine.running, "waiting",
        health.engine.waiting, "cache_tokens", health.engine.capacity, "cache_tokens_used", health.engine.used,
        "preemptions", (json_int_t)health.engine.preemptions, "plans", (json_int_t)health.context.plans_built));
}

static const struct route routes[] = {
    {"/v1/chat/completions", "POST", complete, .endpoint = CHAT},
    {"/v1/completions", "POST", complete, .endpoint = TEXT},
    {"/v1/models", "GET", .respond = show_models},
    {"/v1/models/", "GET", .respond = show_models},
    {"/tokenize", "POST", .respond = tokenize},
    {"/health", "GET", show_health, .needs_no_key = true},
};

static const struct route *find_route(const char *path)
{
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        size_t length = strlen(route->path);
        if (strncmp(path, route->path, length) == 0 && (!path[length] || path[length - 1] == '/'))
            return route;
    }
    return NULL;
}

static const char *header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->completion.connection, MHD_HEADER_KIND, name);
}

/* Its time does not depend on how much of the key is right. */
static bool has_key(const struct exchange *exchange)
{
    static const char scheme[] = "Bearer ";
    const char *key = exchange->server->api_key, *given = header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0)
        return false;
    given += strlen(scheme);
    size_t size = strlen(key), given_size = strlen(given), difference = size ^ given_size;
    for (size_t i = 0; i < given_size; i++)
        difference |= (unsigned char)(given[i] ^ key[i % size]);
    return difference == 0;
}

/* The id goes into the trace, and back in a header. */
static bool read_request_id(struct exchange *exchange)
{
    const char *id = header(exchange, "X-Request-Id");
    if (!id || !*id)
        return true;
    bool valid = strlen(id) < INFER_MAX_LABEL;
    for (size_t i = 0; valid && id[i]; i++)
        valid = !iscntrl((unsigned char)id[i]);
    exchange->completion.job.id = valid ? id : NULL;
    return valid || INVALID(&exchange->completion.problem, NULL,
                            "X-Request-Id must have at most %d bytes, and no control character", INFER_MAX_LABEL - 1);
}

static bool check_size(struct exchange *exchange, uint64_t size)
{
    struct server *server = exchange->server;
    struct problem *problem = &exchange->completion.problem;
    if (size > MAX_BODY)
        return REFUSE(problem, MHD_HTTP_CONTENT_TOO_LARGE, "request_too_large", NULL,
                      "the body is larger than the limit, %d bytes", MAX_BODY);
    if (size <= SMALL_BODY || size <= exchange->reserved)
        return true;
    pthread_mutex_lock(&server->lock);
    bool fits = server->large_bodies - exchange->reserved + size <= MAX_LARGE_BODIES;
    if (fits) {
        server->large_bodies += size - exchange->reserved;
        exchange->reserved = size;
    }
    pthread_mutex_unlock(&server->lock);
    return fits || REFUSE(problem, MHD_HTTP_TOO_MANY_REQUESTS, "rate_limit_exceeded", NULL,
                          "the server takes %d bytes of large bodies at once; try again soon", MAX_LARGE_BODIES);
}

static bool check_head(struct exchange *exchange, const char *path, const char *method)
{
    struct problem *problem = &exchange->completion.problem;
    const struct route *route = exchange->route = find_route(path);
    if (!exchange->counted)
        return REFUSE(problem, MHD_HTTP_SERVICE_UNAVAILABLE, NULL, NULL, "the server is shutting down");
    if (exchange->server->api_key && !(route && route->needs_no_key) && !has_key(exchange))
        return REFUSE(problem, MHD_HTTP_UNAUTHORIZED, "invalid_api_key", NULL,
                      "the API key is missing or wrong: send it as 'Authorization: Bearer KEY'");
    if (!route)
        return REFUSE(problem, MHD_HTTP_NOT_FOUND, "unknown_url", NULL,
                      "%.100s is not served: there are /v1/chat/completions, /v1/completions, /v1/models and /health",
                      path);
    if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, route->method) != 0)
        return REFUSE(problem, MHD_HTTP_METHOD_NOT_ALLOWED, NULL, NULL, "%.100s takes only %s", path, route->method);
    return read_request_id(exchange);
}

static enum MHD_Result respond(struct exchange *exchange, const char *path)
{
    struct completion *completion = &exchange->completion;
    const struct problem *problem = &completion->problem;
    struct MHD_Response *response =
        problem->status ? NULL : exchange->route->respond(exchange, path + strlen(exchange->route->path));
    if (problem->status)
        response = json_response(problem_to_json(problem));
    if (!response)
        return MHD_NO;
    if (completion->job.id)
        MHD_add_response_header(response, "X-Request-Id", completion->job.id);
    if (problem->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (problem->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, exchange->route->method);
    if (problem->status == MHD_HTTP_TOO_MANY_REQUESTS)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    enum MHD_Result result =
        MHD_queue_response(completion->connection, problem->status ? problem->status : MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_head(struct exchange *exchange, const char *path, const char *method)
{
    struct server *server = exchange->server;
    pthread_mutex_lock(&server->lock);
    exchange->counted = !server->draining;
    server->exchanges += exchange->counted;
    pthread_mutex_unlock(&server->lock);

    const char *length = header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    bool accepted = check_head(exchange, path, method) && check_size(exchange, size);
    if (!accepted && (size > MAX_DISCARDED || header(exchange, MHD_HTTP_HEADER_EXPECT)))
        return respond(exchange, path);
    return MHD_YES;
}

static enum MHD_Result on_body(struct exchange *exchange, const char *data, size_t size)
{
    struct problem *problem = &exchange->completion.problem;
    exchange->received += size;
    if (!problem->status && check_size(exchange, exchange->received) && !bytes_append(&exchange->body, data, size))
        (void)NO_MEMORY(problem);
    return exchange->received <= MAX_DISCARDED ? MHD_YES : MHD_NO;
}

/* It is called for the head, for each part of the body, and once more at the end. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *data, size_t *size, void **state)
{
    (void)version;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = calloc(1, sizeof *exchange);
        if (!exchange)
            return MHD_NO;
        exchange->server = server;
        exchange->completion.connection = connection;
        return on_head(exchange, path, method);
    }
    size_t part = *size;
    *size = 0;
    return part ? on_body(exchange, data, part) : respond(exchange, path);
}

static void on_end(void *user, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode code)
{
    (void)connection, (void)code;
    struct server *server = user;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    completion_clear(&exchange->completion);
    pthread_mutex_lock(&server->lock);
    server->exchanges -= exchange->counted;
    server->large_bodies -= exchange->reserved;
    pthread_cond_signal(&server->idle);
    pthread_mutex_unlock(&server->lock);
    free(exchange->body.data);
    free(exchange);
}

/* A connection takes a socket and an eventfd. */
static unsigned connection_limit(const struct worker *worker)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    rlim_t wanted = worker->limit + SPARE_CONNECTIONS, possible = (files.rlim_max - OTHER_FILES) / 2;
    return (unsigned)(wanted < possible ? wanted : possible);
}

bool server_start(struct server *server, int listener)
{
    server->started = time(NULL);
    server->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    server->idle = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED, on_end, server, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_LIMIT, connection_limit(server->worker), MHD_OPTION_END);
    return server->daemon || fail("cannot start the HTTP server");
}

void server_stop(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    server->draining = true;
    while (server->exchanges)
        pthread_cond_wait(&server->idle, &server->lock);
    pthread_mutex_unlock(&server->lock);
    MHD_stop_daemon(server->daemon);
}

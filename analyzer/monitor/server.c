/* The main thread forks children that go on to use GLib. So this thread stays out of GLib, whose locks a child would
 * find taken. */
#include "analyzer/monitor/server.h"

#include "analyzer/base/message.h"
#include "analyzer/monitor/captures.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define HTML "text/html; charset=utf-8"

/* A request, with its headers, has so much room and so long to arrive. Its answer then has longer to leave. */
enum { CONNECTIONS_MAX = 256, REQUEST_BYTES = 16 << 10, REQUEST_SECONDS = 5, ANSWER_SECONDS = 60, WAKE_MS = 250 };

struct client {
    int socket;
    time_t deadline; /* 0 in a free place */
};

struct server {
    struct MHD_Daemon *daemon;
    char *url;
    char *captures_folder;
    pthread_t thread;
    atomic_bool stopping;
    struct client clients[CONNECTIONS_MAX];
    pthread_mutex_t lock; /* over the rest */
    char *page;
    char *metrics;
    uint64_t fresh_ns;
};

static struct timespec now_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now;
}

/* One request for each connection keeps the deadlines simple. */
static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status, const char *type,
                                     struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return send_response(connection, status, "text/plain",
                         MHD_create_response_from_buffer(strlen(why), (char *)why, MHD_RESPMEM_PERSISTENT));
}

/* The lag is worked out here, so that it grows while the main thread is stuck. */
static enum MHD_Result send_published(struct server *server, struct MHD_Connection *connection, bool metrics)
{
    struct timespec now = now_on(CLOCK_REALTIME);
    char *text;
    pthread_mutex_lock(&server->lock);
    int size = !metrics ? asprintf(&text, "%s", server->page)
                        : asprintf(&text,
                                   "%s# TYPE infer_monitor_lag_seconds gauge\n"
                                   "# HELP infer_monitor_lag_seconds How old the figures are, at most.\n"
                                   "infer_monitor_lag_seconds %.3f\n",
                                   server->metrics,
                                   (double)now.tv_sec + ((double)now.tv_nsec - (double)server->fresh_ns) / 1e9);
    pthread_mutex_unlock(&server->lock);
    return send_response(connection, MHD_HTTP_OK, metrics ? "text/plain; version=0.0.4; charset=utf-8" : HTML,
                         size < 0 ? NULL : MHD_create_response_from_buffer((size_t)size, text, MHD_RESPMEM_MUST_FREE));
}

/* A name is only digits and dashes, and no link is followed, so nothing but a report can be reached. */
static enum MHD_Result send_report(const struct server *server, struct MHD_Connection *connection, const char *name)
{
    char path[PATH_MAX];
    bool named = *name && !name[strspn(name, "0123456789-")] &&
                 snprintf(path, sizeof path, "%s/%s", server->captures_folder, name) < (int)sizeof path;
    int folder = named ? open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    int fd = folder < 0 ? -1 : openat(folder, CAPTURE_REPORT, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    bool found = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (folder >= 0)
        close(folder);
    if (found)
        return send_response(connection, MHD_HTTP_OK, HTML, MHD_create_response_from_fd((size_t)status.st_size, fd));
    if (fd >= 0)
        close(fd);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such capture, or its report is not written yet.\n");
}

/* It answers at the end of the headers, so no body is ever read. */
static enum MHD_Result answer(void *user, struct MHD_Connection *connection, const char *url, const char *method,
                              G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *body,
                              G_GNUC_UNUSED size_t *body_size, /* NOLINT(readability-non-const-parameter) */
                              G_GNUC_UNUSED void **state)
{
    static const char captures[] = "/captures/";
    struct client *client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (client)
        client->deadline = now_on(CLOCK_MONOTONIC).tv_sec + ANSWER_SECONDS;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n");
    if (strcmp(url, "/") == 0 || strcmp(url, "/metrics") == 0)
        return send_published(user, connection, url[1]);
    if (strncmp(url, captures, strlen(captures)) == 0)
        return send_report(user, connection, url + strlen(captures));
    return refuse(connection, MHD_HTTP_NOT_FOUND, "There is only /, /metrics and /captures/NAME.\n");
}

static void note_client(void *user, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode code)
{
    struct server *server = user;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED && *context)
        ((struct client *)*context)->deadline = 0;
    for (size_t i = 0; code == MHD_CONNECTION_NOTIFY_STARTED && !*context && i < CONNECTIONS_MAX; i++) {
        if (server->clients[i].deadline)
            continue;
        int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        server->clients[i] = (struct client){socket, now_on(CLOCK_MONOTONIC).tv_sec + REQUEST_SECONDS};
        *context = &server->clients[i];
    }
}

/* The library's own time limit is on silence, which a client that sends a byte now and then never reaches. */
static void *serve(void *user)
{
    struct server *server = user;
    while (!server->stopping) {
        MHD_run_wait(server->daemon, WAKE_MS);
        time_t now = now_on(CLOCK_MONOTONIC).tv_sec;
        for (const struct client *client = server->clients; client < server->clients + CONNECTIONS_MAX; client++)
            if (client->deadline && now >= client->deadline)
                shutdown(client->socket, SHUT_RDWR);
    }
    return NULL;
}

/* Returns the socket, or -1 after saying why. */
static int listen_on(const char *address, char **url)
{
    const char *port = strrchr(address, ':');
    size_t brackets = *address == '[' && port[-1] == ']';
    g_autofree char *host = g_strndup(address + brackets, (size_t)(port - address) - 2 * brackets);
    struct addrinfo *found;
    int code = getaddrinfo(host, port + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code) {
        say("cannot listen on %s: %s", address, gai_strerror(code));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    char bound[NI_MAXSERV];
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
              getsockname(fd, found->ai_addr, &found->ai_addrlen) == 0 &&
              getnameinfo(found->ai_addr, found->ai_addrlen, NULL, 0, bound, sizeof bound, NI_NUMERICSERV) == 0;
    if (ok)
        *url = g_strdup_printf("http://%.*s:%s/", (int)(port - address), address, bound);
    else
        say("cannot listen on %s: %s; --listen names another address", address, strerror(errno));
    freeaddrinfo(found);
    if (!ok && fd >= 0)
        close(fd);
    return ok ? fd : -1;
}

struct server *server_open(const char *address, const char *captures_folder)
{
    char *url;
    int fd = listen_on(address, &url);
    if (fd < 0)
        return NULL;
    struct server *server = g_new(struct server, 1);
    *server =
        (struct server){.url = url, .captures_folder = g_strdup(captures_folder), .lock = PTHREAD_MUTEX_INITIALIZER};
    server->daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, fd,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                         (size_t)REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION, note_client, server, MHD_OPTION_END);
    need_memory(server->daemon);
    return server;
}

const char *server_url(const struct server *server)
{
    return server->url;
}

void server_publish(struct server *server, char *page, char *metrics, uint64_t fresh_ns)
{
    bool first = !server->page;
    pthread_mutex_lock(&server->lock);
    free(server->page);
    free(server->metrics);
    server->page = page;
    server->metrics = metrics;
    server->fresh_ns = fresh_ns;
    pthread_mutex_unlock(&server->lock);
    need_memory(!first || pthread_create(&server->thread, NULL, serve, server) == 0);
}

void server_close(struct server *server)
{
    server->stopping = true;
    if (server->page)
        pthread_join(server->thread, NULL);
    MHD_stop_daemon(server->daemon);
    free(server->page);
    free(server->metrics);
    g_free(server->captures_folder);
    g_free(server->url);
    g_free(server);
}

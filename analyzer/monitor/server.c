#include "analyzer/monitor/server.h"

#include "analyzer/base/message.h"
#include "analyzer/base/process.h"
#include "analyzer/monitor/state.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <sys/stat.h>

#define HELPER "infer-http"
#define HTML "text/html; charset=utf-8"

/* A request, with its headers, has so much room and so long to arrive. Its answer then has longer to leave. */
enum { CONNECTIONS_MAX = 256, REQUEST_BYTES = 16 << 10, REQUEST_SECONDS = 5, ANSWER_SECONDS = 60, WAKE_MS = 250 };

struct client {
    int socket;
    uint64_t deadline_ns; /* 0 in a free place */
};

struct server {
    char *url;
    pid_t helper;
    int to_helper;
};

/* It travels to the helper ahead of the two texts. Their sizes count the closing zero. */
struct edition {
    size_t page_size;
    size_t metrics_size;
    uint64_t fresh_ns;
};

/* The helper's. */
struct site {
    const char *captures_folder;
    struct client clients[CONNECTIONS_MAX];
    struct edition edition;
    char *texts;
};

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

/* The lag is worked out here, so that it grows while the monitor is stuck. */
static enum MHD_Result send_published(const struct site *site, struct MHD_Connection *connection, bool metrics)
{
    char *text = !metrics ? g_strdup(site->texts)
                          : g_strdup_printf("%s# TYPE infer_monitor_lag_seconds gauge\n"
                                            "# HELP infer_monitor_lag_seconds How old the figures are, at most.\n"
                                            "infer_monitor_lag_seconds %.3f\n",
                                            site->texts + site->edition.page_size,
                                            (double)(int64_t)(real_ns() - site->edition.fresh_ns) / SECOND_NS);
    return send_response(connection, MHD_HTTP_OK, metrics ? "text/plain; version=0.0.4; charset=utf-8" : HTML,
                         MHD_create_response_from_buffer_with_free_callback(strlen(text), text, g_free));
}

/* A name is only digits and dashes, and no link is followed, so nothing but a report can be reached. */
static enum MHD_Result send_report(const struct site *site, struct MHD_Connection *connection, const char *name)
{
    char path[PATH_MAX];
    bool named = *name && !name[strspn(name, "0123456789-")] &&
                 snprintf(path, sizeof path, "%s/%s", site->captures_folder, name) < (int)sizeof path;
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
        client->deadline_ns = monotonic_ns() + ANSWER_SECONDS * SECOND_NS;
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
    struct site *site = user;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED && *context)
        ((struct client *)*context)->deadline_ns = 0;
    for (size_t i = 0; code == MHD_CONNECTION_NOTIFY_STARTED && !*context && i < CONNECTIONS_MAX; i++) {
        if (site->clients[i].deadline_ns)
            continue;
        int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        site->clients[i] = (struct client){socket, monotonic_ns() + REQUEST_SECONDS * SECOND_NS};
        *context = &site->clients[i];
    }
}

static bool receive_all(int from, void *bytes, size_t size)
{
    for (ssize_t part; size; size -= (size_t)part, bytes = (char *)bytes + part)
        if ((part = recv(from, bytes, size, 0)) <= 0)
            return false;
    return true;
}

static bool receive_edition(struct site *site, int from_monitor)
{
    if (!receive_all(from_monitor, &site->edition, sizeof site->edition))
        return false;
    size_t size = site->edition.page_size + site->edition.metrics_size;
    site->texts = g_realloc(site->texts, size);
    return receive_all(from_monitor, site->texts, size);
}

static _Noreturn void serve(int port, int from_monitor, const char *captures_folder)
{
    struct site site = {.captures_folder = captures_folder};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, &site, MHD_OPTION_LISTEN_SOCKET, port,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                         (size_t)REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION, note_client, &site, MHD_OPTION_END);
    need_memory(daemon);
    struct pollfd waits[] = {{from_monitor, POLLIN, .revents = POLLIN},
                             {MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0}};
    while (!waits[0].revents || receive_edition(&site, from_monitor)) {
        MHD_run(daemon);
        /* The library's own time limit is on silence, which a client that sends a byte now and then never reaches. */
        for (const struct client *client = site.clients; client < site.clients + CONNECTIONS_MAX; client++)
            if (client->deadline_ns && monotonic_ns() >= client->deadline_ns)
                shutdown(client->socket, SHUT_RDWR);
        MHD_UNSIGNED_LONG_LONG ms = WAKE_MS;
        MHD_get_timeout(daemon, &ms); /* 0 where it has work left */
        poll(waits, LENGTH_OF(waits), (int)MIN(ms, WAKE_MS));
    }
    _exit(EXIT_SUCCESS);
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
    int port = listen_on(address, &url);
    if (port < 0)
        return NULL;
    int ends[2];
    need_memory(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    struct server *server = g_new(struct server, 1);
    *server = (struct server){url, process_fork_helper(HELPER), ends[0]};
    if (!server->helper)
        serve(port, ends[1], captures_folder);
    close(port);
    close(ends[1]);
    if (server->helper < 0)
        g_clear_pointer(&server, server_close);
    return server;
}

const char *server_url(const struct server *server)
{
    return server->url;
}

static void send_all(int to, const void *bytes, size_t size)
{
    for (ssize_t part; size && (part = send(to, bytes, size, MSG_NOSIGNAL)) > 0; size -= (size_t)part)
        bytes = (const char *)bytes + part;
}

bool server_publish(struct server *server, const char *page, const char *metrics, uint64_t fresh_ns)
{
    struct edition edition = {strlen(page) + 1, strlen(metrics) + 1, fresh_ns};
    send_all(server->to_helper, &edition, sizeof edition);
    send_all(server->to_helper, page, edition.page_size);
    send_all(server->to_helper, metrics, edition.metrics_size);
    return process_helper_runs(&server->helper, HELPER);
}

void server_close(struct server *server)
{
    process_end(server->helper);
    close(server->to_helper);
    g_free(server->url);
    g_free(server);
}

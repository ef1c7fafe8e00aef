#include "tests/support/serve_rig.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_REPLIES = 256 };

static struct paused server;
static pid_t server_pid;
static uint16_t port;
static bool signalled;
static struct http_reply replies[MAX_REPLIES];
static int reply_count;

static const char *await_note(const char *words)
{
    while (!strstr(server.line, words))
        ck_assert_msg(fgets(server.line, sizeof server.line, server.from), "the server ended: %s", server.line);
    return strstr(server.line, words) + strlen(words);
}

void serve_start(const char *wrapper, const char *options)
{
    make_model("micro");
    set_model_key("llama.context_length", 1 << 20, NULL);
    set_model_key("tokenizer.chat_template", 0,
                  "{% for m in messages %}{{ m.role[0] + m.content }}</s>{% endfor %}{{ v }}");
    /* Token 3, a control token, lets the model end its reasoning and say something in one go. */
    patch_model("<|endoftext|>", 0, "</think>\n\nOK.", strlen("<|endoftext|>"));
    server =
        paused_start("exec %s sh -c 'echo pid $$; exec infer-serve -m " MODEL " --backend cpu -t 1 --port 0 %s 2>&1'",
                     wrapper, options);
    server_pid = (pid_t)strtol(await_note("pid "), NULL, 10);
    port = (uint16_t)strtol(await_note("listening on http://127.0.0.1:"), NULL, 10);
    signalled = false;
}

void serve_signal(void)
{
    ck_assert_int_eq(kill(server_pid, SIGTERM), 0);
    await_note("stopping");
    signalled = true;
}

static void forget_reply(void)
{
    reply_count--;
    free((char *)replies[reply_count].head);
    json_decref(replies[reply_count].json);
}

void serve_finish(void)
{
    if (!signalled)
        serve_signal();
    char rest[3000];
    rest[fread(rest, 1, sizeof rest - 1, server.from)] = '\0';
    ck_assert_msg(paused_finish(&server) == 0, "the server ended badly:\n%s", rest);
    while (reply_count)
        forget_reply();
}

int http_connect(void)
{
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ck_assert_int_eq(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    return client;
}

/* In HTTP/1.0 a reply ends with its connection, and has no chunks. */
int http_send(const char *line, const char *headers, const char *body)
{
    int client = http_connect();
    dprintf(client, "%s HTTP/1.0\r\n%s", line, headers);
    char *json = strdup(body ? body : "");
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    if (body)
        dprintf(client, "Content-Length: %zu\r\n", strlen(json));
    ck_assert_int_gt(dprintf(client, "\r\n%s", json), 0);
    free(json);
    return client;
}

/* Jansson refuses a string that is not UTF-8. */
static json_t *parse_events(const char *text)
{
    json_t *events = json_array();
    for (const char *end; (end = strchr(text, '\n')); text = end + 2) {
        json_t *event = strncmp(text, "data: [DONE]\n", 13) == 0
                            ? json_null()
                            : json_loadb(text + 6, (size_t)(end - text) - 6, JSON_ALLOW_NUL, NULL);
        if (!event || strncmp(text, "data: ", 6) != 0 || end[1] != '\n')
            ck_abort_msg("no event: %.500s", text);
        json_array_append_new(events, event);
    }
    ck_assert_str_eq(text, "");
    return events;
}

struct http_reply http_receive(int socket)
{
    FILE *from = fdopen(socket, "r");
    char *text = NULL;
    ck_assert_int_gt(getdelim(&text, &(size_t){0}, '\0', from), 0);
    fclose(from);
    char *gap = strstr(text, "\r\n\r\n");
    ck_assert(gap && reply_count < MAX_REPLIES);
    gap[2] = '\0';
    json_t *json =
        strstr(text, "text/event-stream") ? parse_events(gap + 4) : json_loads(gap + 4, JSON_ALLOW_NUL, NULL);
    ck_assert_msg(json, "no JSON in the reply:\n%s%.500s", text, gap + 4);
    return replies[reply_count++] = (struct http_reply){(int)strtol(strchr(text, ' '), NULL, 10), text, gap + 4, json};
}

json_t *http_post(const char *path, const char *format, ...)
{
    char line[64], body[1024];
    snprintf(line, sizeof line, "POST %s", path);
    va_list args;
    va_start(args, format);
    vsnprintf(body, sizeof body, format, args);
    va_end(args);
    struct http_reply reply = http_receive(http_send(line, "", body));
    ck_assert_msg(reply.status == 200, "%s gave %d: %.500s", body, reply.status, reply.body);
    return reply.json;
}

void await_health(const char *key, long long value)
{
    for (;; usleep(10000)) {
        bool reached = integer_of(http_receive(http_send("GET /health", "", NULL)).json, key) == value;
        forget_reply();
        if (reached)
            return;
    }
}

json_t *json_at(const json_t *value, const char *path)
{
    for (;;) {
        size_t size = strcspn(path, ".");
        json_t *found =
            json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10)) : json_object_getn(value, path, size);
        if (!path[size])
            return found;
        value = found;
        path += size + 1;
    }
}

/* infer-serve with a tiny model on the CPU, and a client for it. For tests in a folder of their own. */
#ifndef TESTS_SUPPORT_SERVE_RIG_H
#define TESTS_SUPPORT_SERVE_RIG_H

#include "tests/support/model_files.h"

/* `wrapper` is a command that runs the server, or empty. The model has a chat template, and a very long context. */
void serve_start(const char *wrapper, const char *options);
/* Sends SIGTERM, and returns once the server has noticed. */
void serve_signal(void);
/* Signals if that is still to do. The server must end well. */
void serve_finish(void);

struct http_reply {
    int status;
    const char *head, *body;
    /* The body, or the list of a stream's events, in which [DONE] is null. */
    json_t *json;
};

int http_connect(void);

/* `line` is such as "GET /health". Each of `headers` ends in CRLF. In `body`, which may be NULL, an apostrophe stands
 * for a double quote. Returns the socket. */
int http_send(const char *line, const char *headers, const char *body);
/* Reads to the end, and closes the socket. The result lives until serve_finish(). */
struct http_reply http_receive(int socket);

/* The JSON of a reply that must be a success. */
json_t *http_post(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Waits until /health has this value. */
void await_health(const char *key, long long value);

/* Follows a path such as "choices.0.text". NULL where there is no such thing. */
json_t *json_at(const json_t *value, const char *path);
#define TEXT_AT(value, path) json_string_value(json_at(value, path))
#define NUMBER_AT(value, path) json_number_value(json_at(value, path))
#define INTEGER_AT(value, path) json_integer_value(json_at(value, path))

#endif

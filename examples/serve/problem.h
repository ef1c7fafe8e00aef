/* Why a request is refused, in the shape of OpenAI's errors. */
#ifndef EXAMPLES_SERVE_PROBLEM_H
#define EXAMPLES_SERVE_PROBLEM_H

#include <infer/core.h>

#include <jansson.h>
#include <microhttpd.h>

struct problem {
    unsigned status;  /* HTTP's; 0 while there is no problem */
    const char *code; /* may be NULL */
    char param[64];
    char message[512];
};

/* `code` and `param` may be NULL. Only the first problem is kept. */
void problem_set(struct problem *problem, unsigned status, const char *code, const char *param, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* All three are false. */
#define REFUSE(...) (problem_set(__VA_ARGS__), false)
#define INVALID(problem, param, ...) REFUSE(problem, MHD_HTTP_BAD_REQUEST, "invalid_value", param, __VA_ARGS__)
#define NO_MEMORY(problem) REFUSE(problem, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL, NULL, "the server is out of memory")

/* Whether a call of the library succeeded. If not, its message becomes the problem. */
bool problem_check(struct problem *problem, infer_status status, const char *param);

json_t *problem_to_json(const struct problem *problem);

#endif

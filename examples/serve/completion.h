/* One request for completions, on its connection's thread: from the body to the last byte of the reply. */
#ifndef EXAMPLES_SERVE_COMPLETION_H
#define EXAMPLES_SERVE_COMPLETION_H

#include "examples/serve/reply.h"

enum { IDLE_SECONDS = 60 }; /* after which a connection that neither sends nor reads is closed */

/* Start from zeros. */
struct completion {
    struct MHD_Connection *connection;
    struct params params;
    struct job job;
    struct reply reply;
    struct problem problem;
    struct bytes events; /* of a stream */
    size_t sent;         /* of those */
    bool ended;          /* no more will be added */
};

/* The caller has set `connection`, `params.endpoint`, and `job.id` if the client gave one. Blocks until the reply is
 * whole, or a stream has its first token. Returns NULL if there is a `problem`. */
struct MHD_Response *completion_run(struct completion *completion, const struct served_model *model,
                                    struct worker *worker, struct bytes *body);

/* Cancels what is left. */
void completion_clear(struct completion *completion);

/* Takes `body`, which may be NULL. NULL without memory. */
struct MHD_Response *json_response(json_t *body);

#endif

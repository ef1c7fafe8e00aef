/* Routes, the key and the limits. Each connection has a thread, so a slow one holds up no other. */
#ifndef EXAMPLES_SERVE_HTTP_H
#define EXAMPLES_SERVE_HTTP_H

#include "examples/serve/worker.h"

/* The caller sets the first three. */
struct server {
    const struct served_model *model;
    struct worker *worker;
    const char *api_key; /* NULL for none */
    time_t started;
    struct MHD_Daemon *daemon;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t idle;
    uint32_t exchanges;    /* that began before the server was told to stop, and have not ended */
    uint64_t large_bodies; /* the bytes that exchanges have reserved */
    bool draining;
};

/* Takes `listener`, a socket that listens. */
bool server_start(struct server *server, int listener);

/* Refuses new requests, and returns once those that it has are answered. */
void server_stop(struct server *server);

#endif

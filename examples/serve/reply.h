/* The engine's outputs in the shapes of OpenAI's replies, whole or as server-sent events. */
#ifndef EXAMPLES_SERVE_REPLY_H
#define EXAMPLES_SERVE_REPLY_H

#include "examples/serve/worker.h"

enum { JSON_STYLE = JSON_COMPACT | JSON_REAL_PRECISION(7) };

struct choice {
    struct bytes text, reasoning; /* in a stream, these three are what has yet to be sent */
    json_t *logprobs;
    size_t characters;   /* of its tokens so far */
    infer_output latest; /* only its numbers are valid */
};

/* The caller sets the first four. */
struct reply {
    const struct params *params;
    const struct served_model *model;
    char id[48];
    time_t created;
    struct choice choices[MAX_CHOICES];
    uint32_t finished; /* choices */
    size_t logprobs;   /* the entries that a whole reply holds */
};

void reply_clear(struct reply *reply);

/* In a stream it appends the piece's events to `events`, and after the last one those that end the stream. */
bool reply_add(struct reply *reply, const struct piece *piece, struct bytes *events, struct problem *problem);

/* Once all choices have finished. NULL without memory. */
json_t *reply_whole(struct reply *reply);

/* A prompt's ids, as vLLM gives them. NULL without memory. */
json_t *prompt_to_json(const struct prompt *prompt);

/* Takes `data`, which may be NULL. */
bool append_event(struct bytes *events, json_t *data);

#endif

/* The body of a request for completions, checked and turned into the engine's terms. */
#ifndef EXAMPLES_SERVE_PARAMS_H
#define EXAMPLES_SERVE_PARAMS_H

#include "examples/serve/bytes.h"
#include "examples/serve/problem.h"

#include <infer/chat.h>
#include <infer/engine.h>

enum endpoint { CHAT = 1, TEXT = 2, BOTH = CHAT | TEXT };
enum { MAX_CHOICES = 128 }; /* prompts times `n` */

struct served_model {
    json_t *name;
    const infer_tokenizer *tokenizer;
    const infer_chat_template *chat; /* NULL if there is none */
    json_t *variables;               /* the template's, where a request does not set them */
};

struct prompt {
    infer_token *tokens;
    size_t count;
};

/* Start from zeros, and clear it even after a failure. */
struct params {
    enum endpoint endpoint;
    struct prompt prompts[MAX_CHOICES];
    uint32_t prompt_count;
    uint32_t n; /* choices for each prompt */
    uint32_t max_tokens, likeliest;
    bool stream, include_usage, logprobs, ignore_eos, cache_prompt;
    infer_sampler_options sampler;
    char *stops[INFER_MAX_STOPS];
    size_t stop_count;
    infer_bias *biases;
    size_t bias_count;
};

/* The caller has set the seed for a request that gives none, and `endpoint`. With BOTH the body decides. */
bool params_read(struct params *params, const struct served_model *model, const struct bytes *body,
                 struct problem *problem);
void params_clear(struct params *params);

static inline uint32_t choice_count(const struct params *params)
{
    return params->prompt_count * params->n;
}

#endif

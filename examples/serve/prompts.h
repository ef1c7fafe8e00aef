/* A body's `prompt` or `messages`, as tokens. */
#ifndef EXAMPLES_SERVE_PROMPTS_H
#define EXAMPLES_SERVE_PROMPTS_H

#include "examples/serve/params.h"

/* NULL where it is absent or null. */
static inline json_t *member(const json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* Fills `params->prompts`. It may change the body. */
bool read_prompts(struct params *params, const struct served_model *model, json_t *body, struct problem *problem);

#endif

/* Sampling from a row that the device has cut down. Each token has exactly the chance that the whole row gives it. */
#ifndef ENGINE_PICK_H
#define ENGINE_PICK_H

#include "graph/serving.h"
#include "model/sampler.h"

struct cut_row {
    const struct candidates *candidates;
    /* Fetches all the logits, which is slow. It is called only where the candidates cannot decide. */
    infer_status (*read)(void *user, const float **logits);
    void *user;
};

struct pick {
    infer_token token;
    float logit; /* as the model gave it */
};

/* What the device needs to cut the sampler's next row. */
struct draw next_draw(infer_sampler *sampler);

infer_status pick_token(infer_sampler *sampler, const struct cut_row *row, struct pick *pick);

#endif

/* A sampler's insides, for the engine, which samples from cut rows. */
#ifndef MODEL_SAMPLER_H
#define MODEL_SAMPLER_H

#include "model/adjustments.h"

struct infer_sampler {
    infer_sampler_options options; /* at temperature 0, top_k is 1 */
    uint32_t vocabulary;
    uint64_t random;
    struct adjustments adjustments;
    bool raises; /* a penalty or a bias can make a token likelier */
};

/* The sampler's next random bits, and the same as a number in [0, 1). */
uint64_t sampler_random(infer_sampler *sampler);
double sampler_uniform(infer_sampler *sampler);

/* Tells the penalties of a pick. */
infer_status sampler_accept(infer_sampler *sampler, infer_token token);

#endif

/* The parts of sampling from a whole row, which sampling from candidates falls back on. */
#ifndef MODEL_SAMPLER_H
#define MODEL_SAMPLER_H

#include "model/adjustments.h"
#include "model/heap.h"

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

/* Fills `kept` with the tokens that may be picked, and gives the sum of their weights. A key is a weight. An index is
 * minus a token, so that a tie goes to the lower token. Release `kept->items` with free(), even after a failure. */
infer_status sampler_keep(const infer_sampler *sampler, const float *logits, struct heap *kept, double *sum);
infer_token sampler_draw(infer_sampler *sampler, const struct heap *kept, double sum);

/* Tells the penalties of a pick. */
infer_status sampler_accept(infer_sampler *sampler, infer_token token);

#endif

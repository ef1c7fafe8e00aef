/* Every RoPE scaling comes down to a factor on positions, a magnitude and a divisor for each pair. */
#ifndef MODEL_ROPE_H
#define MODEL_ROPE_H

#include "model/weights.h"

struct rope {
    infer_rope_options options;
    const char *divisors_name; /* NULL where there are no divisors */
    float divisors[INFER_MAX_HEAD_SIZE / 2];
};

/* Fails if the scaling that the keys ask for and the tensors do not go together. */
infer_status rope_check(const struct rope_config *config, struct weights *weights);

/* What YaRN multiplies the elements that turn by. */
float yarn_magnitude(const struct rope_config *config);

/* What needs no divisors. */
infer_rope_options rope_options(const struct rope_config *config);

/* LongRoPE depends on the context length. */
struct rope rope_for_context(const struct rope_config *config, const struct weights *weights, uint32_t context);

#endif

#include "model/rope.h"

#include "base/error.h"

#include <math.h>

#define FREQS "rope_freqs.weight"
#define SHORT "rope_factors_short.weight"
#define LONG "rope_factors_long.weight"

static infer_status check_divisors(const struct rope_config *config, struct weight *weight)
{
    if (!weight)
        return INFER_OK;
    const struct gguf_tensor *tensor = weight->tensor;
    weight->known = true;
    TRY(weight_check(weight, INFER_SHAPE(config->dims / 2, 1, 1, 1), true));
    for (uint64_t i = 0; i < tensor->ne[0]; i++) {
        float divisor;
        memcpy(&divisor, tensor->data + i * sizeof divisor, sizeof divisor);
        if (!(divisor > 0))
            return FAIL(INFER_ERROR_FORMAT, "tensor '%s' holds %g, but its factors must be positive",
                        SHOW(tensor->name), divisor);
    }
    return INFER_OK;
}

infer_status rope_check(const struct rope_config *config, struct weights *weights)
{
    bool has_long = weights_find(weights, LONG), has_short = weights_find(weights, SHORT);
    if (has_long != has_short || (config->scaling == ROPE_SCALING_LONG && !has_long))
        return FAIL(INFER_ERROR_FORMAT, "LongRoPE needs both '" SHORT "' and '" LONG "'");
    if (has_long + (weights_find(weights, FREQS) != NULL) + (config->scaling == ROPE_SCALING_YARN) > 1)
        return FAIL(INFER_ERROR_UNSUPPORTED, "only one of YaRN, LongRoPE and '" FREQS "' can apply");
    if (config->scaling == ROPE_SCALING_YARN &&
        (config->factor < 1 || config->beta_slow == 0 || config->beta_fast == 0))
        return FAIL(INFER_ERROR_FORMAT, "YaRN needs a rope.scaling.factor of 1 or more, and betas above 0");
    TRY(check_divisors(config, weights_find(weights, FREQS)));
    TRY(check_divisors(config, weights_find(weights, SHORT)));
    return check_divisors(config, weights_find(weights, LONG));
}

/* The index of the pair that makes so many full turns over the original context. */
static double pair_with_turns(const struct rope_config *config, double turns)
{
    return config->dims / 2.0 * log(config->original_context / (2 * M_PI * turns)) / log((double)config->base);
}

float yarn_magnitude(const struct rope_config *config)
{
    return 1 + 0.1F * logf(config->factor);
}

/* Fast pairs keep their speed, slow ones are slowed by the factor, and those between get a blend. */
static void apply_yarn(const struct rope_config *config, struct rope *rope)
{
    double first = fmax(floor(pair_with_turns(config, config->beta_fast)), 0);
    double last = fmin(ceil(pair_with_turns(config, config->beta_slow)), config->dims - 1);
    for (uint32_t i = 0; i < config->dims / 2; i++) {
        double slowed = fmin(fmax((i - first) / fmax(last - first, 0.001), 0), 1);
        rope->divisors[i] = (float)(1 / (1 - slowed + slowed / config->factor));
    }
    rope->divisors_name = "rope_yarn";
    rope->options.magnitude *= yarn_magnitude(config);
}

static void take_divisors(struct rope *rope, const struct weights *weights, const char *name)
{
    const struct weight *weight = weights_find(weights, name);
    if (weight) {
        rope->divisors_name = name;
        memcpy(rope->divisors, weight->tensor->data, weight->tensor->size);
    }
}

infer_rope_options rope_options(const struct rope_config *config)
{
    float position_scale = config->scaling == ROPE_SCALING_LINEAR ? 1 / config->factor : 1;
    return (infer_rope_options){
        sizeof(infer_rope_options), config->pairing, (int32_t)config->dims, config->base, position_scale,
        config->magnitude};
}

struct rope rope_for_context(const struct rope_config *config, const struct weights *weights, uint32_t context)
{
    struct rope rope = {.options = rope_options(config)};
    if (config->scaling == ROPE_SCALING_YARN)
        apply_yarn(config, &rope);
    if (!config->own_divisors) {
        take_divisors(&rope, weights, FREQS);
        take_divisors(&rope, weights, context > config->original_context ? LONG : SHORT);
    }
    return rope;
}
